# Each target sets up whatever is missing. `make build POLICY=DIR` embeds your own policy.

BAZEL := tools/bazelw
BAZEL_FLAGS := $(if $(POLICY),--repo_env=XLA_ML_POLICY="$(POLICY)")
BIN := .venv/bin
SHIPPED := compiler_opt_configs/policies/runtime
RUN := out/runtime

.PHONY: build demo test lint format policy results setup worker

build: setup
	@echo "Building hlo-opt-ml (about 5 minutes on 2 cores, the first time)"
	$(BAZEL) build $(BAZEL_FLAGS) //xla_ml_pass:all

setup:
	@command -v python3 >/dev/null || { echo "xla-ml needs python3 on PATH" >&2; exit 1; }
	@python3 tools/setup/bootstrap.py >/dev/null

demo: build
	$(BIN)/python tools/demo.py

test: setup
	$(BAZEL) test $(BAZEL_FLAGS) //...
	$(BIN)/pytest -q -n 2 --dist loadfile

CPP_FILES = $(shell find xla_ml_pass tests tools -name '*.cc' -o -name '*.h')

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/check_types.py
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: setup
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CPP_FILES)

worker: setup
	$(BAZEL) build //xla_ml_pass:hlo-ml-worker

out/corpus/corpus_description.json: | worker
	$(BIN)/xla-ml corpus builtin --output_dir=out/corpus

# Trains the shipped policy again, and embeds it. It resumes if it was interrupted.
policy: out/corpus/corpus_description.json
	$(BIN)/xla-ml train --data_path=out/corpus --root_dir=$(RUN) \
	    --gin_files=compiler_opt_configs/runtime.gin
	$(BIN)/xla-ml export --root_dir=$(RUN) --output_dir=$(SHIPPED)/saved_policy
	cp $(RUN)/vocabulary/* compiler_opt_configs/vocabulary/
	cp $(RUN)/teacher_plans.json $(RUN)/validation.json $(SHIPPED)/
	xz --stdout $(RUN)/measurements.sqlite > $(SHIPPED)/measurements.sqlite.xz
	$(MAKE) build

# Measures the figures in docs/results.md.
results: build out/corpus/corpus_description.json
	$(BAZEL) build $(BAZEL_FLAGS) //tools:benchmark_overhead
	$(BIN)/xla-ml evaluate --data_path=out/corpus --output_json=out/test_results.json
	bazel-bin/tools/benchmark_overhead out/corpus/*/*.pb
