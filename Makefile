PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: demo quick test llama reference lint bench calibrate agents

demo: .venv/runtime
	$(BIN)/twoarm demo

test: .venv/dev agents
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

quick: .venv/quick
	$(BIN)/pytest --numprocesses auto --dist worksteal --quick $(ARGS)

llama: .venv/dev .venv-llama/model.gguf
	$(BIN)/pytest tests/gateway/llama/check.py $(ARGS)

reference: .venv/runtime
	$(BIN)/python docs/write_reference.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev .venv-peers/ready
	$(BIN)/python benchmarks/overhead.py --peers .venv-peers
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/concurrency.py
	$(BIN)/python benchmarks/kills.py
	$(BIN)/python benchmarks/limits.py
	$(BIN)/python benchmarks/analyse.py
	$(BIN)/python benchmarks/view.py
	$(BIN)/python benchmarks/prepare.py
	$(BIN)/python benchmarks/gateway.py
	tests/engine/install
	$(BIN)/python benchmarks/containers.py
	$(BIN)/python benchmarks/container_kills.py

calibrate: .venv/dev
	$(BIN)/python benchmarks/calibrate.py

agents: tests/agents/.aider/ready tests/agents/.mini/ready
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory tests/agents/node_modules/.ready; \
	else echo "npm is not installed, so the tests that drive the agent programs will be skipped."; fi

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/quick: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/runtime

.venv/dev: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[dev,ray]'
	@touch $@ .venv/quick .venv/runtime

.venv-peers/ready: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

tests/agents/node_modules/.ready: tests/agents/package.json
	npm install --prefix tests/agents --no-package-lock --no-audit --no-fund
	@touch $@

# Each has an environment of its own, as a user's would.
tests/agents/.%/ready: tests/agents/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv-llama/model.gguf: tests/gateway/llama/convert.py
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-llama --channel conda-forge 'llama.cpp=*=cpu*'
	$(PYTHON) -m venv .venv-llama/convert
	.venv-llama/convert/bin/pip install --quiet --disable-pip-version-check gguf huggingface_hub safetensors
	.venv-llama/convert/bin/python $< $@.partial
	mv $@.partial $@
