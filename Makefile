PYTHON ?= python3
# Which PyTorch to install: cpu, default (on Linux a 5 GB CUDA build), or auto:
# cpu on Linux without an NVIDIA GPU, provided that its index answers at once.
TORCH ?= auto
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
# "-c .ci/constraints.txt" gives exactly the versions that CI tests.
PIP_OPTIONS ?=

BIN := .venv/bin
# Many containers set it. The tests start hundreds of processes, and each would compile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test slow stress installs oldest newest lerobot ultralytics wheels lint bench

run: .venv/.run
	$(BIN)/framegauge ui $(ARGS)

test: MARKED = not slow
slow: MARKED = slow
test slow: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m "$(MARKED)" $(ARGS)

stress: .venv/.dev
	KILLS=50 $(BIN)/pytest --timeout 1800 -k kills_at_random $(ARGS)

installs: .venv/.dev
	FULL_INSTALLS=1 $(BIN)/pytest tests/browser/test_installs.py

# The tests again, with every dependency at its lower bound.
oldest:
	$(PYTHON) -m venv --clear .venv/oldest
	sed -n 's/.*"\([a-z][a-z_-]*\)>=\([0-9.]*\)[",].*/\1==\2/p' pyproject.toml > .venv/oldest/bounds.txt
	.venv/oldest/bin/pip install -c .venv/oldest/bounds.txt -e ".[dev]"
	.venv/oldest/bin/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

# The main jobs, and whatever leans on PyAV, OpenCV or the hub client.
SHORT := tests/test_docs.py tests/video tests/metrics tests/sources/test_hub.py \
	tests/sources/test_lerobot.py tests/pipeline/test_frames.py tests/prepare/test_extract.py \
	tests/sources/test_robot_layouts.py tests/sources/test_robot_damage.py \
	tests/prepare/test_transcode.py tests/pipeline/test_loader.py \
	tests/browser/test_journeys.py::test_a_sonar_recording_is_seen_measured_and_exported

# Those tests in a new environment of $(PYTHON), with nothing pinned, after $(1) if that is given.
# uv shares PyTorch's gigabytes between the environments.
define short_run
	$(BIN)/uv venv --quiet --clear --python "$(PYTHON)" .venv/$@
	$(if $(1),$(BIN)/uv pip install --quiet --python .venv/$@ "$(1)")
	$(BIN)/uv pip install --quiet --python .venv/$@ -e ".[dev]"
	$(BIN)/uv pip freeze --quiet --python .venv/$@ | grep -E '^(av|lerobot|opencv|torch|ultralytics)'
	.venv/$@/bin/python -m pip check | { ! grep 'has requirement'; }
	OPENBLAS_NUM_THREADS=1 .venv/$@/bin/pytest -n 2 --dist worksteal -m "not slow" $(2) $(SHORT) $(ARGS)
endef

newest: .venv/.dev
	$(call short_run)

# Its training needs accelerate. A variable, since `call` would split at the comma.
LEROBOT := lerobot[dataset,accelerate-dep]==0.7.1
lerobot: .venv/.dev
	$(call short_run,$(LEROBOT),$(wildcard tests/beside/lerobot_*checks.py))

ultralytics: .venv/.dev
	$(call short_run,ultralytics,tests/beside/ultralytics_checks.py)

# Every dependency has a wheel, for each Python and platform that the README names.
wheels: .venv/.dev
	for python in 3.11 3.12 3.13 3.14; do \
		for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin windows; do \
			echo "--python-version=$$python --python-platform=$$platform"; \
		done; \
	done | MACOSX_DEPLOYMENT_TARGET=14.0 xargs -t -L 1 -P 4 \
		$(BIN)/uv pip compile --quiet --only-binary=:all: --all-extras pyproject.toml >/dev/null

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
	$(call cpu_build,torch "torchvision<0.30")
	$(BIN)/pip install $(PIP_OPTIONS) -e ".[hub]"
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(call cpu_build,torch "torchvision<0.30" torchcodec)
	$(BIN)/pip install $(PIP_OPTIONS) -e ".[dev]"
	touch $@ .venv/.run
