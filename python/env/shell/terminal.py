"""Feeds a shell, from a terminal or from a pipe."""

import contextlib
import sys

from xla_ml.env.shell.commands import Shell
from xla_ml.files import cache_folder

_HISTORY_LINES = 1000


def read_pipe(shell: Shell) -> None:
    """A line at a time, so that a program at the other end can wait for each answer."""
    while text := sys.stdin.readline():
        if any(shell.onecmd(line.lstrip("\ufeff").strip()) for line in text.splitlines()):
            return
        sys.stdout.flush()


def converse(shell: Shell) -> None:
    import readline

    history = cache_folder() / "shell_history"
    with contextlib.suppress(OSError):
        readline.read_history_file(history)
    readline.set_history_length(_HISTORY_LINES)
    # Names and URIs are full of what readline takes for the end of a word.
    readline.set_completer_delims(" ")
    shell.prompt = "xla-ml> "
    print("Type `tutorial` for a tour, or `help`.")
    while True:
        try:
            shell.cmdloop()
            break
        except KeyboardInterrupt:
            print()
    with contextlib.suppress(OSError):
        history.parent.mkdir(parents=True, exist_ok=True)
        readline.write_history_file(history)
