PYTHON ?= python3
BIN := .venv/bin

PEERS ?= .peers

.PHONY: demo test test-slow lint bench scale gpu

demo: .venv/installed
	$(BIN)/amsler demo

test: .venv/installed
	$(BIN)/pytest

test-slow: .venv/installed
	$(BIN)/pytest -m slow
	tests/package.sh $(PYTHON)

gpu: .venv/installed
	$(BIN)/pytest -m "" --numprocesses 0 tests/test_networks.py tests/test_models.py
	$(BIN)/python benchmarks/bench.py $(PEERS) densenet densenet_at_scale

bench: .venv/installed $(PEERS)/installed
	$(BIN)/python -m compileall -q src  # as pip does for the peers
	$(BIN)/python benchmarks/bench.py $(PEERS)

scale: .venv/installed
	$(BIN)/python benchmarks/scale.py runs/scale

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[all,dev]"
	touch $@

# PyCaret needs Python 3.11. OpenVINO comes without its dependencies, since one of them reports usage.
$(PEERS)/installed:
	$(PYTHON) -m venv $(PEERS)/pycaret
	$(PEERS)/pycaret/bin/pip install --quiet pycaret==3.3.2 six
	$(PYTHON) -m venv $(PEERS)/others
	$(PEERS)/others/bin/pip install --quiet cleanvision==0.3.7 ImageHash==4.3.2 onnxruntime==1.32.0 packaging
	$(PEERS)/others/bin/pip install --quiet --no-deps openvino==2026.5.1
	touch $@
