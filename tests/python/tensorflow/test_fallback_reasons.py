"""A fallback's warning has the cause, however long the error was."""

import pytest

from xla_ml.runtime.fallback import reason_of

CAUSE = "unknown opcode: mulhi"
FRAME = '  File "/a/long/path/model.py", line 7, in call\n    return self.layer(x)\n'
DUMP = "  %x = f32[8] add(%y, %z)\n" * 200


@pytest.mark.parametrize(
    "message",
    [
        f"in user code:\n{FRAME * 50}ValueError: {CAUSE}",
        f"{'while compiling a part: ' * 100}{CAUSE}",
        f"{CAUSE}\n{DUMP}",
        f"in the module\n{DUMP}{CAUSE}\n{DUMP}",
    ],
    ids=["after a traceback", "after its context", "before a dump", "inside a dump"],
)
def test_the_cause_is_kept_on_one_short_line(message):
    reason = reason_of(RuntimeError(message))
    assert CAUSE in reason and "\n" not in reason and len(reason) < 900
