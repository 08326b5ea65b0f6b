name: hsasan
description: Run HIP, HSA, OpenCL or OpenMP offload programs under AddressSanitizer checks, with no GPU.
branding:
  icon: cpu
  color: red

inputs:
  command:
    description: The Bash commands to run. Every process that they start is checked.
    required: true
  options:
    description: Settings as in HSASAN_OPTIONS, such as "detect_leaks=1". The device is the mock unless they say otherwise.
    default: ''
  working-directory:
    description: Where the commands run.
    default: .

outputs:
  sarif:
    description: The path of the SARIF file, which is there after a clean run too.
    value: ${{ steps.run.outputs.sarif }}
  junit:
    description: The path of the same report as JUnit XML.
    value: ${{ steps.run.outputs.junit }}
  json:
    description: The path of the JSON Lines of every process.
    value: ${{ steps.run.outputs.json }}

runs:
  using: composite
  steps:
    # The job's own Go stays first on PATH if it can fetch the toolchain that go.mod names.
    - id: go
      shell: bash
      run: |
        if ! GOTOOLCHAIN=auto go -C "$GITHUB_ACTION_PATH" list -m >/dev/null 2>&1; then
          echo 'missing=true' >>"$GITHUB_OUTPUT"
        fi
    - if: steps.go.outputs.missing == 'true'
      uses: actions/setup-go@v7
      with:
        go-version: stable
        cache: false
    # Inputs go through the environment, so that they are never pasted into a script.
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: '"$GITHUB_ACTION_PATH/run.sh"'
