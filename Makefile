PYTHON ?= python3
RELEASE := $(basename $(SYCL_ALGOS_ONEAPI))
VENV := .venv$(if $(filter 2024,$(RELEASE)),-numba-dpex)$(if $(filter 2026,$(RELEASE)),-2026)
BIN := $(VENV)/bin
SOURCES := CMakeLists.txt pyproject.toml $(wildcard build_support/*.py*) sycl_algos/_system/drivers.py \
    $(shell find kernels_sycl plugin -type f)
CPP := $(shell find kernels_sycl plugin bench checks tests -name '*.[ch]pp' -o -name '*.cu' -o -name '*.cuh')
# Later releases need NumPy 2, and do not tell pip so.
TEST_PINS := $(if $(filter 2024,$(RELEASE)),'pyarrow<26')
# The name changes with the targets, so asking for others builds again.
INSTALLED := $(VENV)/.installed-$(firstword $(shell echo '$(SYCL_ALGOS_TARGETS)' | cksum))

.PHONY: demo test test-2026 test-numba-dpex test-without-fp64 cross-build check-intel-gpus judges
.PHONY: sanitize install linters lint format clean

demo: install
	$(BIN)/python examples/top_terms.py

test: install
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal $(PYTEST_ARGS)

# dpnp's and NumPy's own tests. With SYCL_ALGOS_ONEAPI=2026.2 that is dpnp 0.20.
judges: install
	$(BIN)/python -m checks.judges $(JUDGES_ARGS)

test-2026:
	SYCL_ALGOS_ONEAPI=2026.2 SYCL_ALGOS_TARGETS=intel $(MAKE) test

# The packages of oneAPI 2024.2 do not find their own libraries.
test-numba-dpex:
	SYCL_ALGOS_ONEAPI=2024.2 SYCL_ALGOS_TARGETS=intel \
	LD_LIBRARY_PATH="$(CURDIR)/.venv-numba-dpex/lib" $(MAKE) test

test-without-fp64: install
	mkdir -p build && c++ -std=c++17 -shared -fPIC tests/programs/faulty_driver.cpp -o build/faulty.so
	OPENCL_LAYERS="$(CURDIR)/build/faulty.so" FAULT_HIDDEN=cl_khr_fp64 $(MAKE) test

# Triton's wheel holds HIP's header, which the stand-in for AMD's driver is compiled against.
cross-build: export SYCL_ALGOS_TARGETS ?= intel,nvidia,amd
cross-build:
	$(MAKE) install
	test -d build/hip || $(BIN)/pip install --quiet --no-deps --no-compile --target build/hip triton==3.6.0
	$(MAKE) test PYTEST_ARGS="tests/test_images.py tests/test_stand_in.py tests/test_plugin.py"
	$(BIN)/python -m checks.amd

OCLOC ?= ocloc
check-intel-gpus: install
	$(BIN)/python -m checks.intel "$(OCLOC)"

# Only the kernels' libraries are built again, and the library path puts them first. Optimising the
# checked kernels would take hours, and the memory that is kept until exit is no leak. Freed memory
# stays in quarantine, or the sanitizer would blame a kernel when the driver reuses its address.
SANITIZED := LD_LIBRARY_PATH="$(CURDIR)/build/sanitize/kernels_sycl" \
    SYCL_PROGRAM_COMPILE_OPTIONS=-cl-opt-disable \
    UR_LAYER_ASAN_OPTIONS="detect_leaks:0;quarantine_size_mb:8000" \
    $(BIN)/python -m pytest --sanitizer --exact-allocations -m "sanitizer or sanitized"
sanitize: export PATH := $(abspath $(BIN)):$(PATH)
sanitize: install
	SYCL_ALGOS_TARGETS=intel cmake -S . -B build/sanitize -G Ninja -DCMAKE_BUILD_TYPE=Release \
	    -DPython_EXECUTABLE="$(abspath $(BIN))/python" -DSA_SANITIZE=ON
	cmake --build build/sanitize
	$(SANITIZED) -k cpu $(PYTEST_ARGS)
	@# Ballots need vector code, which is slow for the other family.
	CL_CONFIG_CPU_O0_VECTORIZATION=1 $(SANITIZED) -k gpu $(PYTEST_ARGS)

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): $(SOURCES) | $(BIN)/python
	$(BIN)/pip install -r build_support/requirements.txt
	$(BIN)/python -m build_support.releases > $(VENV)/dependencies.txt
	$(BIN)/pip install -r $(VENV)/dependencies.txt
	$(BIN)/python -m build_support.toolchain
	@# Verbose pip shows each step of the build.
	$(BIN)/pip install --verbose --no-build-isolation --editable '.[test]' $(TEST_PINS)
	rm -f $(VENV)/.installed-*
	touch $@

STUB := $(BIN)/python -m nanobind.stubgen --quiet --module sycl_algos._native --output-file

linters: install
	$(BIN)/pip install --quiet -r build_support/lint-requirements.txt

lint: linters
	$(STUB) build/_native.pyi && diff sycl_algos/_native.pyi build/_native.pyi
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/mypy
	tool="$$($(BIN)/python -m build_support.tools actionlint)" && "$$tool/bin/actionlint"

format: linters
	$(STUB) sycl_algos/_native.pyi
	$(BIN)/python -m build_support.reference > docs/reference.md
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP)

clean:
	rm -rf .venv .venv-2026 .venv-numba-dpex build dist
