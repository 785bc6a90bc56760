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
      torch:
        description: PyTorch's build for the vendor
        type: string
        required: true
      cupy:
        description: CuPy's package for the vendor, if it has one
        type: string
        default: ""

permissions:
  contents: read

jobs:
  test:
    runs-on: [self-hosted, linux, "${{ inputs.vendor }}-gpu"]
    timeout-minutes: 90
    env:
      SYCL_ALGOS_TARGETS: intel,${{ inputs.vendor }}
      DEVICE: ${{ inputs.device }}
      TORCH: ${{ inputs.torch }}
      CUPY: ${{ inputs.cupy }}
    steps:
      - uses: actions/checkout@v4
      # PyTorch comes first, since the build follows its SYCL runtime if it has one.
      - run: python3 -m venv .venv && .venv/bin/pip install uv
      - run: .venv/bin/uv pip install --python .venv --torch-backend "$TORCH" "torch>=2.11" ${CUPY:+"$CUPY"}
      - run: make install
      # The tests would skip a library that cannot reach the card.
      - run: .venv/bin/python -c "import torch; assert torch.accelerator.is_available()"
      - if: inputs.cupy
        run: .venv/bin/python -c "import cupy; assert cupy.cuda.runtime.getDeviceCount()"
      - run: .venv/bin/python -m sycl_algos selftest --device "$DEVICE" --junit build/reports/selftest.xml
      - run: make test PYTEST_ARGS="--device $DEVICE --junitxml build/reports/tests.xml"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports-${{ inputs.vendor }}
          path: build/reports
