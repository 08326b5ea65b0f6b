name: Conformance

on:
  schedule:
    - cron: '17 3 * * 0'
  workflow_dispatch:
    inputs:
      seed:
        description: The seed. By default the number of the run, so that each week tries other tests

permissions:
  contents: read

jobs:
  libraries:
    strategy:
      fail-fast: false
      matrix:
        arch: [gfx90a, gfx942]
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      options: --privileged # for the roots' mount namespaces
      volumes:
        - /mnt:/mnt # the larger disk
    env:
      XDG_CACHE_HOME: /mnt/cache
    timeout-minutes: 90
    steps:
      - run: apt-get update -qq && apt-get install -qq -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - name: Run the sample
        env:
          SEED: ${{ inputs.seed || github.run_number }}
          ARCH: ${{ matrix.arch }}
        run: scripts/conformance.sh --seed "$SEED" --arch "$ARCH" --output results
      - name: Show the table
        if: always()
        run: test ! -e results/summary.md || cat results/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: conformance-${{ matrix.arch }}
          path: results
