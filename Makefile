PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test lint bench chaos pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: $(INSTALLED)
	$(BIN)/coletor demo $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 3 $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

# Needs nginx: `apt install nginx-light`, or `brew install nginx`.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(ARGS)

chaos: $(INSTALLED)
	$(BIN)/python -m benchmarks.chaos $(ARGS)

# Needs uv. Run it after changing a dependency in pyproject.toml.
pins:
	uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements-dev.txt
