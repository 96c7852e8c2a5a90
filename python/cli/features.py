"""xla-ml features [FILE_OR_DIR] [--output_jsonl=FILE]

Prints each module's feature record: opcode counts, sizes and the graph. The default is ./hlo_data.
A file that cannot be read is named, and the others still get their records.
"""

import contextlib
import json
from pathlib import Path

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.env.benchmarks import Benchmark
from xla_ml.env.datasets import folder_dataset
from xla_ml.errors import XlaMlError
from xla_ml.files import append_lines, check_writable
from xla_ml.progress import say, track

_OUTPUT = flags.DEFINE_string("output_jsonl", None, "Append a line for each module to this file.")
_EMBEDDINGS = flags.DEFINE_bool(
    "embeddings", False, "Add the vectors of the module, its computations and its instructions."
)


def main(arguments: list[str]) -> None:
    paths = []
    for source in map(Path, arguments or ["hlo_data"]):
        if not source.exists():
            raise XlaMlError(f"{source} does not exist; name an HLO file, or a folder of them")
        names = folder_dataset(source).names if source.is_dir() else None
        paths += [source / name for name in names] if names else [source]
    output = Path(_OUTPUT.value) if _OUTPUT.value else None
    if output:
        check_writable(output)
        if output.resolve() in {path.resolve() for path in paths}:
            raise flags.Error("--output_jsonl names one of the modules")
    lines, failures = [], 0
    try:
        with contextlib.closing(env_flags.connect()) as compiler:
            for path in track(paths, "Reading"):
                try:
                    record = {
                        "source_file": str(path),
                        **compiler.features(Benchmark.from_file(path), _EMBEDDINGS.value),
                    }
                except XlaMlError as error:
                    failures += 1
                    say(str(error))
                    continue
                if output:
                    lines.append(json.dumps(record))
                else:
                    print(json.dumps(record, indent=2))
    finally:
        if output and lines:
            append_lines(output, lines)
    if failures:
        raise XlaMlError(f"{failures} of {len(paths)} files could not be read")
