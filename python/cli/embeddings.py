"""xla-ml embeddings --data_path=CORPUS --output=FILE

Learns a vector for each opcode, type and kind of operand from the training split, without labels.
The build embeds compiler_opt_configs/embeddings.json.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli import gin_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.corpus.manifest import Corpus
from xla_ml.farm import Farm
from xla_ml.files import check_writable, write_json
from xla_ml.trainer.embeddings import TransE, count_relations

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.", required=True)
_OUTPUT = flags.DEFINE_string("output", None, "Where to write the vectors.", required=True)


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    gin_flags.parse()
    output = Path(_OUTPUT.value)
    check_writable(output)
    modules = Corpus.open(Path(_DATA_PATH.value)).select("train")
    with Farm() as farm:
        learned = TransE().fit(count_relations(modules, farm))
    write_json(output, learned)
    print(f"Wrote {len(learned['vectors'])} vectors to {output}")
