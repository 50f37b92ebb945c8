PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install

demo: .venv/.train
	$(BIN)/dualvae demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

install: .venv/.train .venv/.dev

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# TORCH_INDEX picks a torch build other than PyPI's; see docs/install.md.
.venv/.train .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(if $(TORCH_INDEX),$(BIN)/pip install -q -c constraints.txt --index-url $(TORCH_INDEX) --no-deps torch)
	$(BIN)/pip install -q -c constraints.txt -e ".[$*]"
	touch $@
