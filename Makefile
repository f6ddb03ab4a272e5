PYTHON ?= python3
# Which PyTorch to install: cpu, default (on Linux a 5 GB CUDA build), or auto:
# cpu on Linux without an NVIDIA GPU, provided that its index answers at once.
TORCH ?= auto
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

BIN := .venv/bin

.PHONY: run test stress installs lint bench

run: .venv/.run
	$(BIN)/framegauge ui $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

stress: .venv/.dev
	KILLS=50 $(BIN)/pytest --timeout 1800 tests/browser/test_faults.py tests/robustness

installs: .venv/.dev
	FULL_INSTALLS=1 $(BIN)/pytest tests/browser/test_installs.py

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
	$(BIN)/pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(call cpu_build,torch torchvision torchcodec)
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/.run
