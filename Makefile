PYTHON ?= python3
BIN := .venv/bin
# A second environment has the large extras too, so that it can be installed while the first is in use.
EXTRAS_BIN := .venv/extras/bin
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check -c constraints.txt $(INSTALL_FLAGS)

.PHONY: install install-extras demo test test-unit test-extras faults bench bench-parsers train lint schemas constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("treemem needs Python 3.11 or later; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP_INSTALL) -e '.[server,dev]'
	@touch $@

demo: install
	@$(BIN)/python examples/demo

# Each test process starts a stack of its own.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test-unit: install
	$(BIN)/pytest --numprocesses 2 tests/unit

install-extras: .venv/extras/installed

.venv/extras/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv/extras
	$(EXTRAS_BIN)/python $(PIP_INSTALL) -e '.[server,dev,torch,ocr]' textworld-express
	@touch $@

test-extras: install-extras
	$(EXTRAS_BIN)/pytest -m extras --numprocesses 2 --dist loadfile

# For example: make faults ARGS='--seed 7 --faults 100 --events 5000'
faults: install
	PYTHONPATH=tests $(BIN)/python -m faults $(ARGS)

# For example: make bench ARGS='--data locomo10.json --parts peers'
bench: install
	@PYTHONPATH=bench $(BIN)/python -m speed $(ARGS)

# For example: make bench-parsers ARGS='html masking --every-shape'
bench-parsers: install
	@$(BIN)/python bench/parsers.py $(ARGS)

# Writes the reading model's weights again. training/README.md describes it.
train: install-extras
	PYTHONPATH=training $(EXTRAS_BIN)/python -m reader $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: install
	$(BIN)/python -m treemem_schemas.publish schemas/json $(wildcard tests/compat/releases/*/frozen.json)

# Pins whatever is installed. To upgrade, run `pip install --upgrade` in .venv/extras first.
# The newest onnxruntime has no wheel for Intel Macs, so there it stays unpinned, and pip takes the last that has.
constraints: install-extras
	$(EXTRAS_BIN)/python -m pip freeze --exclude-editable \
		| sed '/^onnxruntime==/s/$$/; sys_platform != "darwin" or platform_machine != "x86_64"/' > constraints.txt
