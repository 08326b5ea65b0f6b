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
    container: debian:12 # whose ROCm the suite is written for
    timeout-minutes: 45
    steps:
      - run: apt-get update -qq && apt-get install -qq -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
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
