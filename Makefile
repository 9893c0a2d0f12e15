PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bounds lint manual benchmarks

demo: .venv/installed
	$(BIN)/neuromultiscale demo --out demo --overwrite

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# Kernels check no bounds unless they are compiled to. These tests reach every one of them.
bounds: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 \
		$(or $(ONLY),tests/samplers/test_entry_points.py tests/samplers/test_lanes.py)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

manual: .venv/installed-dev
	$(BIN)/mkdocs build

# millipede pins a polyagamma that no longer builds, and that the sampler we compare with does not use.
benchmarks: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --editable '.[benchmarks]'
	$(BIN)/python -m pip install --quiet --no-deps millipede-regression
	$(BIN)/python benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
