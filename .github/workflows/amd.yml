name: AMD GPU

# Never for pull requests: their code would run on a machine of ours.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  real-device:
    # Set this repository variable once such a runner is registered; without one the job would only queue.
    if: vars.AMD_RUNNER == 'true'
    runs-on: [self-hosted, linux, x64, amd-gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: ci/amd-host.sh
