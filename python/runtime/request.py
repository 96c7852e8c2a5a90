"""What a user asks of the compiler."""

import json
import math
import numbers
import os
from dataclasses import asdict, dataclass

from xla_ml.compiler.policies import OBJECTIVES, policy_digest, policy_folder, read_policy_spec
from xla_ml.errors import XlaMlError


@dataclass(frozen=True)
class Request:
    objective: str = "runtime"
    # The name of an embedded policy, "default" for stock XLA, or a folder's absolute path.
    policy: str = "runtime"
    policy_digest: str = ""
    tune_secs: float = 0
    validate: bool = False

    @classmethod
    def checked(
        cls,
        objective: str,
        policy: str | os.PathLike[str] | None,
        tune: float | None = None,
        validate: bool = False,
    ) -> "Request":
        """From the arguments of `jit`. Raises if one is wrong."""
        if objective not in OBJECTIVES:
            raise XlaMlError(f"objective must be one of {', '.join(OBJECTIVES)}, not {objective!r}")
        secs = tune or 0
        if secs is True or not isinstance(secs, numbers.Real) or not 0 <= float(secs) < math.inf:
            raise XlaMlError(f"tune takes the seconds to search for, such as 30, not {tune!r}")
        name = objective if policy in (None, "embedded") else os.fspath(policy or "")
        if name in (*OBJECTIVES, "default"):
            return cls(objective, name, "", float(secs), bool(validate))
        read_policy_spec(name)
        folder = str(policy_folder(name).resolve())
        return cls(objective, folder, policy_digest(folder), float(secs), bool(validate))

    @classmethod
    def parse(cls, text: str) -> "Request":
        return cls(**json.loads(text))

    def __str__(self) -> str:
        return json.dumps(asdict(self))
