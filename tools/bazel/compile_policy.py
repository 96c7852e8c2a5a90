"""Compiles a saved policy to machine code: compile_policy.py POLICY_DIR OUTPUT_DIR OBJECTIVE

It writes tfcompile's objects and its header, OBJECTIVE_policy.h. To that it adds the names and
shapes that the runner binds by, which the compiled function does not keep.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

from tensorflow.core.framework import types_pb2
from tensorflow.python.tools import saved_model_aot_compile, saved_model_utils

TYPE_NAMES = {types_pb2.DT_FLOAT: "float", types_pb2.DT_INT64: "int64_t"}


def describe(policy: Path, signature: Any) -> dict[str, Any]:
    inputs = [
        {
            "name": name,
            "feed": "feed_" + name.replace("/", "_"),
            "type": TYPE_NAMES.get(tensor.dtype, types_pb2.DataType.Name(tensor.dtype)),
            "elements": math.prod(max(size.size, 1) for size in tensor.tensor_shape.dim),
        }
        for name, tensor in sorted(signature.inputs.items())
    ]
    outputs = list(signature.outputs.items())
    if len(outputs) != 1 or outputs[0][1].dtype != types_pb2.DT_INT64:
        sys.exit(
            "The policy to embed must give one int64 action and nothing else: "
            "embed a saved_policy, not a saved_collect_policy."
        )
    return {
        "inputs": inputs,
        "fetch": "fetch_" + outputs[0][0].replace("/", "_"),
        "policy_spec": json.loads((policy / "policy_spec.json").read_bytes()),
    }


def main(policy: Path, output: Path, objective: str) -> None:
    graph = saved_model_utils.get_meta_graph_def(str(policy), "serve")
    if "action" not in graph.signature_def:
        sys.exit("The policy to embed has no 'action' signature.")
    # The outer dump makes a C++ string literal of it.
    literal = json.dumps(json.dumps(describe(policy, graph.signature_def["action"])))
    name = f"{objective.title()}Policy"
    saved_model_aot_compile.aot_compile_cpu_meta_graph_def(
        checkpoint_path=str(policy / "variables" / "variables"),
        meta_graph_def=graph,
        output_prefix=str(output / f"{objective}_policy"),
        signature_def_key="action",
        cpp_class=f"xla_ml::{name}",
        target_triple="x86_64-pc-linux",
        # No newer instructions, so that the binary runs on any x86-64.
        target_cpu="x86-64",
    )
    with open(output / f"{objective}_policy.h", "a") as header:
        constant = f"inline constexpr char k{name}Description[] = {literal};"
        print(f"namespace xla_ml {{ {constant} }}", file=header)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
