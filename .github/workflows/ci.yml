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

  intel:
    if: inputs.intel
    uses: ./.github/workflows/gpu.yml
    with:
      vendor: intel
      device: level_zero:gpu

  nvidia:
    if: inputs.nvidia
    uses: ./.github/workflows/gpu.yml
    with:
      vendor: nvidia
      device: cuda:gpu

  amd:
    if: inputs.amd
    uses: ./.github/workflows/gpu.yml
    with:
      vendor: amd
      device: hip:gpu
