# One vendor's self-hosted runner. docs/devices.md says what it needs.
name: GPU

on:
  workflow_call:
    inputs:
      vendor:
        type: string
        required: true
      device:
        type: string
        required: true

permissions:
  contents: read

jobs:
  test:
    runs-on: [self-hosted, linux, "${{ inputs.vendor }}-gpu"]
    timeout-minutes: 90
    env:
      SYCL_ALGOS_TARGETS: intel,${{ inputs.vendor }}
      DEVICE: ${{ inputs.device }}
    steps:
      - uses: actions/checkout@v4
      - run: make install
      - run: .venv/bin/python -m sycl_algos selftest --device "$DEVICE" --junit build/reports/selftest.xml
      - run: make test PYTEST_ARGS="--device $DEVICE --junitxml build/reports/tests.xml"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports-${{ inputs.vendor }}
          path: build/reports
