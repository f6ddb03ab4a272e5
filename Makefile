PYTHON ?= python3
# Which PyTorch to install: cpu, default (on Linux a 5 GB CUDA build), or auto:
# cpu on Linux without an NVIDIA GPU, provided that its index answers at once.
TORCH ?= auto
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
# "-c .ci/constraints.txt" gives exactly the versions that CI tests.
PIP_OPTIONS ?=

BIN := .venv/bin

.PHONY: run test stress installs oldest lint bench

run: .venv/.run
	$(BIN)/framegauge ui $(ARGS)

# The tests start a thousand processes, so each should start quickly.
test: .venv/.dev
	$(BIN)/python -m compileall -q core pages
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

stress: .venv/.dev
	KILLS=50 $(BIN)/pytest --timeout 1800 -k "slow or kills_at_random" $(ARGS)

installs: .venv/.dev
	FULL_INSTALLS=1 $(BIN)/pytest tests/browser/test_installs.py

# The tests again, with every dependency at its lower bound.
oldest:
	$(PYTHON) -m venv --clear .venv/oldest
	sed -n 's/.*"\([a-z][a-z_-]*\)>=\([0-9.]*\)".*/\1==\2/p' pyproject.toml > .venv/oldest/bounds.txt
	.venv/oldest/bin/pip install -c .venv/oldest/bounds.txt -e ".[dev]"
	.venv/oldest/bin/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

# mypy finds a package by its folder's name, and the checkout may have any.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/lint && ln -sfn "$(CURDIR)" .venv/lint/framegauge
	cd .venv/lint && ../bin/mypy --config-file ../../pyproject.toml \
		-m framegauge.app -p framegauge.core -p framegauge.pages
	$(BIN)/lint-imports

bench: .venv/.dev
	set -e; for figure in benchmarks/bench_*.py; do PYTHONPATH=tests $(BIN)/python $$figure; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Installs the CPU build of the packages named, if that is the one wanted.
define cpu_build
	if [ "$(TORCH)" = cpu ] || { [ "$(TORCH)" = auto ] && [ "$$(uname)" = Linux ] \
		&& ! command -v nvidia-smi >/dev/null \
		&& curl -fsI -m 3 "$(TORCH_CPU_INDEX)/torch/" >/dev/null; }; \
	then $(BIN)/pip install --index-url "$(TORCH_CPU_INDEX)" $(1); fi
endef

.venv/.run: pyproject.toml | $(BIN)/pip
	$(call cpu_build,torch torchvision)
	$(BIN)/pip install $(PIP_OPTIONS) -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(call cpu_build,torch torchvision torchcodec)
	$(BIN)/pip install $(PIP_OPTIONS) -e ".[dev]"
	touch $@ .venv/.run
