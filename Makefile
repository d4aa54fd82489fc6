PYTHON ?= python3
# Not ?=, since some shells and compilers export a HOST of their own. Override it as `make run HOST=...`.
HOST = 127.0.0.1
PORT ?= 8000

BIN := .venv/bin

.PHONY: run test test-minilm lint bench fit docs clean

run: .venv/installed
	$(BIN)/ascend-tiling serve --host $(HOST) --port $(PORT)

test: .venv/installed-dev
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# Downloads a 90 MB model from Hugging Face, so it is no part of `make test`.
test-minilm: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check huggingface_hub
	TEST_DOWNLOADS=1 $(BIN)/python -m pytest -s tests/workloads/test_model_files.py::test_minilm

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

fit: .venv/installed
	$(BIN)/python -m benchmarks.fit
	$(BIN)/python -m benchmarks.fit_matmul

docs: .venv/installed
	$(BIN)/python docs/operator_table.py

clean:
	rm -rf .venv build dist *.egg-info

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
