#!/bin/sh
# Has the release on PATH write one file of each format, and what it makes of that file.
# Usage: write.sh CONFIGS MODULES ARCHIVE.tar.xz, with absolute paths. CONFIGS is the release's
# compiler_opt_configs, and MODULES can be the corpus of an earlier archive.
set -eu
configs=$1
cd "$(mktemp -d)"
export XLA_ML_CACHE="$PWD/cache"
mkdir files
cd files

xla-ml corpus hlo "$2" --output_dir=corpus --split=train
cp corpus/pairwise/small.hlo module.hlo

hlo-opt-ml module.hlo --threads=2 --plan_output=plan.json --training_log=log -o /dev/null

train() {
  xla-ml train --data_path=corpus --split=all --root_dir="../$1" --store=store.sqlite \
      --gin_files="$configs/$1.gin" --output_dir="$1_policy" \
      --gin_bindings=Schedule.rounds=1 --gin_bindings=Schedule.updates_per_round=1 \
      --gin_bindings=Teacher.most_programs=4 --gin_bindings=Teacher.min_families=1 \
      --gin_bindings=Exploring.cases_every=1 --gin_bindings=Fitting.members=1 \
      --gin_bindings=Fitting.steps=200 --gin_bindings='make_specs.hidden_units=(8,)'
  hlo-opt-ml module.hlo --threads=2 --policy="$1_policy" --plan_output="$1_plan.json" -o /dev/null
}
train sites
train quick
cp ../quick/teacher.tfrecord traces.tfrecord
xla-ml export --store=store.sqlite --measurements=export.jsonl.xz

xla-ml cost-model --data_path=corpus --root_dir=../cost --store=store.sqlite --output=model.json \
    --gin_bindings=Ranking.members=2 --gin_bindings=Ranking.steps=20 \
    --gin_bindings=GraphNetwork.units=4
hlo-opt-ml module.hlo --threads=2 --actions=no-library-reduce --predict --cost_model=model.json > predicted.json

xla-ml evaluate --data_path=corpus --split=all --ablate --max_regression=100 \
    --output_json=report.json
xla-ml random-search --reward=size --runtime=2 --output_dir=search

tar --owner=0 --group=0 -cJf "$3" .
