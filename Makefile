PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SOURCES := CMakeLists.txt pyproject.toml $(wildcard build_support/*.py*) $(shell find kernels_sycl -type f)
CPP := $(shell find kernels_sycl bench -name '*.[ch]pp' -o -name '*.cu')
# The name changes with the targets, so asking for others builds again.
INSTALLED := $(VENV)/.installed-$(firstword $(shell echo '$(SYCL_ALGOS_TARGETS)' | cksum))

.PHONY: demo test install lint format clean

demo: install
	$(BIN)/python examples/top_terms.py

test: install
	$(BIN)/python -m pytest $(PYTEST_ARGS)

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): $(SOURCES) | $(BIN)/python
	$(BIN)/pip install -r build_support/requirements.txt
	$(BIN)/python build_support/toolchain.py
	@echo "Compiling the kernels, which takes a few minutes the first time."
	$(BIN)/pip install --no-build-isolation --editable '.[test]'
	rm -f $(VENV)/.installed-*
	touch $@

lint: install
	$(BIN)/pip install --quiet -r build_support/lint-requirements.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/mypy

format:
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP)

clean:
	rm -rf $(VENV) build dist
