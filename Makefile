# Each target sets up whatever is missing. `make build POLICY=DIR` embeds your own policy.

BAZEL := tools/bazelw
BAZEL_FLAGS := $(if $(POLICY),--repo_env=XLA_ML_POLICY="$(POLICY)")
BIN := .venv/bin
CONFIGS := compiler_opt_configs
OBJECTIVES := runtime memory size
CONFIG_runtime := sites
CONFIG_memory := memory_sites
CONFIG_size := size
# One file for each machine that measured.
MEASUREMENTS = $(CONFIGS)/$(if $(filter size,$*),,site_)measurements.jsonl.xz
CORPUS := out/corpus/corpus_description.json

.PHONY: build demo test lint format manual measurements policy cost-model results setup worker
.NOTPARALLEL:

build: setup
	@echo "Building hlo-opt-ml (about 20 minutes on 2 cores, the first time)"
	$(BAZEL) build $(BAZEL_FLAGS) //xla_ml_pass:all

setup:
	@command -v python3 >/dev/null || { echo "xla-ml needs python3 on PATH" >&2; exit 1; }
	@python3 tools/setup/bootstrap.py >/dev/null

demo: build
	$(BIN)/python tools/demo.py

# pytest would otherwise leave the files with a few long tests for last, and a core idle.
test: setup
	$(BAZEL) test $(BAZEL_FLAGS) //...
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder
	python3 tools/setup/other_jax.py

CPP_FILES = $(shell find xla_ml_pass examples tests -name '*.cc' -o -name '*.h')

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/check_python.py
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: setup
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CPP_FILES)

# Rewrites the table that ends the page.
manual: build
	sed -i '/^|/d' docs/rewrites.md
	$(BIN)/hlo-opt-ml --list-rewrites >> docs/rewrites.md

worker: setup
	$(BAZEL) build //xla_ml_pass:hlo-ml-worker

$(CORPUS): | worker
	$(BIN)/xla-ml corpus builtin --output_dir=out/corpus

TRAIN = $(BIN)/xla-ml train --data_path=out/corpus --gin_files=$(CONFIGS)/$(CONFIG_$*).gin \
    --measurements=$(MEASUREMENTS)

# Trains the shipped policies again from the committed measurements, and embeds them.
policy: $(OBJECTIVES:%=policy-%)
	$(MAKE) build

# Its first round fits the measurements, and its second the cost model's predictions too.
policy-runtime: TRAIN += --gin_bindings=Schedule.rounds=2
policy-runtime policy-memory: TRAIN += --measurements=$(CONFIGS)/tuner_measurements.jsonl.xz

policy-%: $(CORPUS) worker
	rm -rf out/offline/$*
	$(TRAIN) --root_dir=out/offline/$* --offline --output_dir=$(CONFIGS)/policies/$*/saved_policy
	cp out/offline/$*/validation.json $(CONFIGS)/policies/$*/

COST_MODEL = $(BIN)/xla-ml cost-model --data_path=out/corpus --root_dir=out/cost_model \
    --gin_files=$(CONFIGS)/cost_model/model.gin \
    $(addprefix --measurements=,$(wildcard $(CONFIGS)/*.jsonl.xz))

# The same for the cost model. The runtime policy learns from it, so it goes first.
cost-model: $(CORPUS) worker
	$(COST_MODEL) --output=$(CONFIGS)/cost_model/model.json

# Adds this machine's measurements to the committed ones. It resumes if it was interrupted.
measurements: $(OBJECTIVES:%=measurements-%)

measurements-%: $(CORPUS) worker
	$(TRAIN) --root_dir=out/online/$* --store=out/$(notdir $(MEASUREMENTS:.jsonl.xz=.sqlite))
	$(BIN)/xla-ml export --store=out/$(notdir $(MEASUREMENTS:.jsonl.xz=.sqlite)) --measurements=$(MEASUREMENTS)

# Measures the figures in docs/results.md. A regression ends no other measurement.
EVALUATE = -$(BIN)/xla-ml evaluate --data_path=out/corpus
results: build $(CORPUS)
	$(EVALUATE) --output_json=docs/reports/runtime.json --output_plot=docs/reports/runtime.png --measure_secs=0.1 --ablate
	$(EVALUATE) --output_json=docs/reports/memory.json --objective=memory --measure_secs=0.05
	$(EVALUATE) --output_json=docs/reports/size.json --objective=size --measure_secs=0.1
	rm -f docs/reports/jax.json docs/reports/tuner.json out/tuner.sqlite
	$(BIN)/python tools/benchmark tuners out/corpus docs/reports/tuner.json out/tuner.sqlite
	$(COST_MODEL) --store=out/tuner.sqlite --report_split=test
	$(BIN)/python tools/benchmark profiles out/corpus
	$(BIN)/xla-ml importance --data_path=out/corpus --output_dir=docs/reports
	$(BIN)/python tools/benchmark in_jax docs/reports/jax.json
	$(BIN)/python tools/benchmark jax_overhead
	$(BIN)/python tools/benchmark joined
	$(BIN)/python tools/benchmark memory_actions out/corpus
	$(BIN)/python tools/benchmark timer out/corpus
	$(BIN)/python tools/benchmark scaling
	$(BIN)/python tools/benchmark environment out/corpus
	$(BIN)/python tools/benchmark leaderboard out/corpus docs/leaderboard
	$(BIN)/xla-ml validate --env=xla-memory-v0 docs/leaderboard/*.csv
