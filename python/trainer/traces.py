"""Traces on disk: a TFRecord file with one `tf.train.SequenceExample` for each episode.

Each column of the training log is a feature list, and so is `reward`. The context holds
`version` and `actions`, the names that the per-action columns and `action` refer to.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from xla_ml.compiler.training_log import ACTION, REWARD, Trace
from xla_ml.errors import XlaMlError
from xla_ml.files import check_version, replacing

TRACES_VERSION = 1


def write_traces(path: Path, traces: Iterable[Trace]) -> None:
    with replacing(path) as draft, tf.io.TFRecordWriter(str(draft)) as writer:
        for trace in traces:
            example = tf.train.SequenceExample()
            context = example.context.feature
            context["version"].int64_list.value.append(TRACES_VERSION)
            context["actions"].bytes_list.value.extend(name.encode() for name in trace.actions)
            for name, column in trace.columns.items():
                kind = "float_list" if column.dtype == np.float32 else "int64_list"
                for row in column.tolist():
                    step = example.feature_lists.feature_list[name].feature.add()
                    getattr(step, kind).value.extend(row)
            writer.write(example.SerializeToString())


def read_traces(path: Path) -> list[Trace]:
    if not path.is_file():
        raise XlaMlError(f"{path} is not a file; make traces with `xla-ml trace`")
    try:
        records = tf.data.TFRecordDataset([str(path)]).as_numpy_iterator()
        traces = [_parse(path, tf.train.SequenceExample.FromString(record)) for record in records]
    except (tf.errors.OpError, DecodeError):
        raise XlaMlError(f"{path} is damaged, or is not a TFRecord file of traces") from None
    if not traces:
        raise XlaMlError(f"{path} holds no traces; make some with `xla-ml trace`")
    return traces


def _parse(path: Path, example: tf.train.SequenceExample) -> Trace:
    context, lists = example.context.feature, example.feature_lists.feature_list
    if "actions" not in context or ACTION not in lists or REWARD not in lists:
        raise XlaMlError(f"{path} was not written by `xla-ml trace`")
    check_version(path, next(iter(context["version"].int64_list.value), None), TRACES_VERSION)
    columns = {}
    for name, steps in lists.items():
        kind = steps.feature[0].WhichOneof("kind")
        rows = [list(getattr(step, kind).value) for step in steps.feature]
        columns[name] = np.array(rows, np.float32 if kind == "float_list" else np.int64)
    return Trace(tuple(name.decode() for name in context["actions"].bytes_list.value), columns)
