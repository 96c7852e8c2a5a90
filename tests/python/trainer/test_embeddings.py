import json

import numpy as np
from helpers import SQUARES, loop, xla_ml

from xla_ml.env.environment import XlaEnv
from xla_ml.trainer.embeddings import TransE

CHAIN = """HloModule m
ENTRY main {{
  x = f32[8] parameter(0)
  a = f32[8] {first}(x)
  b = f32[8] negate(a)
  c = f32[8] negate(x)
  ROOT d = f32[8] add(b, c)
}}"""


def test_opcodes_that_are_used_alike_end_up_close():
    uses = {"sine": "f32", "cosine": "f32", "xor": "u32", "or": "u32"}
    counts = {(opcode, "type", kind): 5 for opcode, kind in uses.items()}
    counts |= {(opcode, "user", f"{kind} user"): 5 for opcode, kind in uses.items()}
    vectors = {name: np.array(v) for name, v in TransE(steps=100).fit(counts)["vectors"].items()}
    for opcode, alike, other in [("sine", "cosine", "xor"), ("or", "xor", "cosine")]:
        assert vectors[opcode] @ vectors[alike] > vectors[opcode] @ vectors[other] + 0.3


def test_the_compiler_counts_relations(worker, save):
    counts = worker.relations(save(CHAIN.format(first="sine")))
    assert counts["negate", "user", "add"] == counts["negate", "type", "f32"] == 2
    assert counts["add", "operand1", "vector_operand"] == 1


def test_a_vector_flows_to_users_and_nowhere_else(save):
    paths = [save(CHAIN.format(first=opcode), f"{opcode}.hlo") for opcode in ("sine", "sqrt")]
    output = paths[0].with_name("records.jsonl")
    xla_ml("features", *paths, "--embeddings", f"--output_jsonl={output}")
    records = map(json.loads, output.read_text().splitlines())
    first, second = (record["instruction_embeddings"]["main"] for record in records)
    assert [name for name in "xabcd" if first[name] != second[name]] == ["a", "b", "d"]


def test_the_module_counts_each_instruction_by_how_often_it_runs(save):
    with XlaEnv(save(SQUARES), "embedding", None) as env:
        once, often, endless = (
            env.reset(options={"benchmark": save(loop(trips))})[0] for trips in (0, 10**4, 10**6)
        )
        assert env.observation_space.contains(often)
        np.testing.assert_allclose(env.observe("embeddings")["embedding"], endless)
    assert np.linalg.norm(often - endless) < 0.01 < np.linalg.norm(once - endless)
