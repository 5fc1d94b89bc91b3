PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin

.PHONY: prerequisites demo test lint benchmark docs pins

demo: .venv/product
	$(BIN)/medml demo

test: .venv/development
	$(BIN)/python -m compileall -q medml
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile --durations 15

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

# Prints docs/performance.md.
benchmark: .venv/development
	@$(BIN)/python -m benchmarks

# Rewrites the configuration reference and the JSON schema from the config model, and the API reference.
docs: .venv/development
	$(BIN)/python -m medml.config.reference
	$(BIN)/python -m docs.generate_api

# Pins the versions that are installed now.
pins: .venv/development
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/product: pyproject.toml constraints.txt $(BIN)/pip$(PYTHON_VERSION)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/development: pyproject.toml constraints.txt $(BIN)/pip$(PYTHON_VERSION)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,formats,slurm]'
	touch $@ .venv/product

# The name has the Python version, so an environment of an older Python is replaced.
$(BIN)/pip$(PYTHON_VERSION): | prerequisites
	$(PYTHON) -m venv --clear .venv

prerequisites:
	@test -x $(BIN)/pip$(PYTHON_VERSION) || $(PYTHON) --version 2>&1 | grep -qF "Python $(PYTHON_VERSION)." || \
		{ echo "medml needs Python $(PYTHON_VERSION), and '$(PYTHON)' is not that version. Run: make PYTHON=/path/to/python$(PYTHON_VERSION)" >&2; exit 1; }
	@test -e .venv/product -a -x $(BIN)/pip$(PYTHON_VERSION) || { command -v $(CC) && command -v $(CXX); } >/dev/null || \
		{ echo "Installing medml needs C and C++ compilers ('$(CC)', '$(CXX)'). Debian and Ubuntu: apt install build-essential. macOS: xcode-select --install" >&2; exit 1; }
