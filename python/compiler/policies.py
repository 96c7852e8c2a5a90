"""Finds saved policies, and reads what they say of themselves."""

import hashlib
from pathlib import Path
from typing import Any

from xla_ml.compiler.binaries import CONFIGS
from xla_ml.errors import XlaMlError
from xla_ml.files import read_json

POLICY_VERSION = 1
SPEC = "policy_spec.json"
GREEDY = "saved_policy"
SAMPLING = "saved_collect_policy"

# Each is the name of an objective, and of the shipped policy for it.
OBJECTIVES = ("runtime", "memory", "size")


def policy_named(policy: str, objective: str = "runtime") -> str:
    """What a Decider calls the policy that `hlo-opt-ml --policy` would take `policy` for."""
    return {"default": "", "embedded": objective}.get(policy, policy)


def policy_folder(policy: str) -> Path:
    """`policy` is the name of a shipped policy, or a folder."""
    shipped = CONFIGS / "policies" / policy / GREEDY
    return shipped if policy in OBJECTIVES else Path(policy)


def policy_digest(policy: str) -> str:
    """Of a folder's files, so that a policy which was trained again is another one."""
    if policy in OBJECTIVES:
        return ""
    digest = hashlib.sha256()
    for path in sorted(Path(policy).rglob("*")):
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()


def read_policy_spec(policy: str) -> dict[str, Any]:
    path = policy_folder(policy) / SPEC
    if not path.exists():
        raise XlaMlError(
            f"{policy} is not a policy; name {', '.join(OBJECTIVES)}, or a folder that "
            "`xla-ml export` wrote"
        )
    return read_json(path, POLICY_VERSION)
