name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    container:
      image: debian:12 # for its ROCm 5.2.3 and clang 15
      options: --privileged # the roots of ROCm 6.4 and 7.2 need mount namespaces
    timeout-minutes: 45
    steps:
      - run: apt-get update -qq && apt-get install -qq -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # scripts/apidiff.sh compares with the released commit
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - name: Compile a HIP program
        run: |
          scripts/deps.sh demo
          hipcc -g --offload-arch=gfx90a ci/e2e/testdata/runners.hip -o scale
      - name: A correct run passes
        uses: ./ci/action
        with:
          command: ./scale fits
          options: detect_leaks=1
      - name: An overflow fails
        id: overflow
        continue-on-error: true
        uses: ./ci/action
        with:
          command: ./scale overflows
      - name: The overflow is in the SARIF file
        env:
          OUTCOME: ${{ steps.overflow.outcome }}
          SARIF: ${{ steps.overflow.outputs.sarif }}
        run: |
          test "$OUTCOME" = failure
          jq -e '[.runs[0].results[].ruleId] == ["heap-buffer-overflow"]' "$SARIF"
