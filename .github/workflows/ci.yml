name: CI

on:
  push:
    branches: [main]
  pull_request:
  # The GPU jobs run only when asked for, so a pull request's code never reaches those machines.
  workflow_dispatch:
    inputs:
      intel:
        description: Run on the self-hosted runner labelled intel-gpu
        type: boolean
      nvidia:
        description: Run on the self-hosted runner labelled nvidia-gpu
        type: boolean
      amd:
        description: Run on the self-hosted runner labelled amd-gpu
        type: boolean

permissions:
  contents: read

jobs:
  cpu:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Build for three vendors, and test on the CPU
            command: .ci/run
          - name: The default architectures of NVIDIA and AMD
            command: make cross-build
          - name: oneAPI 2026 and dpnp 0.20
            command: make test-2026
          - name: The tests of NumPy and of dpnp 0.19
            command: make judges
          - name: The tests of dpnp 0.20
            command: SYCL_ALGOS_ONEAPI=2026.2 make judges JUDGES_ARGS=--only=dpnp
          - name: A device without fp64
            command: make test-without-fp64
          - name: oneAPI 2024.2 and numba-dpex
            command: make test-numba-dpex
          - name: Device address sanitizer
            command: make sanitize
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ${{ matrix.command }}

  intel-compiler:
    name: Every kernel through Intel's GPU compiler
    runs-on: ubuntu-24.04
    # Stable distributions have an ocloc that is too old.
    container: debian:sid
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y ca-certificates g++ git make intel-ocloc libigc2 libigdfcl2
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make check-intel-gpus OCLOC="$(find /usr/bin -name 'ocloc*' -print -quit)"

  intel:
    if: inputs.intel
    uses: ./.github/workflows/gpu.yml
    with:
      vendor: intel
      device: level_zero:gpu
      torch: xpu

  nvidia:
    if: inputs.nvidia
    uses: ./.github/workflows/gpu.yml
    with:
      vendor: nvidia
      device: cuda:gpu
      torch: cu130
      cupy: cupy-cuda13x

  amd:
    if: inputs.amd
    uses: ./.github/workflows/gpu.yml
    with:
      vendor: amd
      device: hip:gpu
      torch: rocm7.2
      cupy: cupy-rocm-7-0
