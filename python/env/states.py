"""An episode's outcome, and files of them: CSV, as CompilerGym writes it."""

import csv
import io
import math
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.messages import Plan
from xla_ml.errors import XlaMlError
from xla_ml.files import LOG_PREFIX, read_text, write_bytes

COLUMNS = ("benchmark", "reward", "walltime", "commandline")
_PROGRAM = "hlo-opt-ml"
# These say where the input and the output are, and do not change what is built.
_IDLE_FLAGS = ("stage", "format", "o", "arguments")
# A spreadsheet runs a cell that starts so, unless a quote goes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# What a row of units, or of totals, has in place of a benchmark.
_NO_BENCHMARK = re.compile(r"(?i)(|(grand |sub)?total|sum|average|mean):?")


@dataclass(frozen=True)
class State:
    benchmark: str
    # The sum over the episode, if it had a reward.
    reward: float | None
    walltime: float
    commandline: str


@dataclass(frozen=True)
class Command:
    """The part of an hlo-opt-ml command line that decides what is built."""

    actions: Plan
    threads: int | None = None

    def line(self, module: Path | str, stage: str = "rewritten") -> str:
        flags = [f"--actions={','.join(self.actions)}", f"--stage={stage}"]
        flags += [f"--threads={self.threads}"] if self.threads else []
        return shlex.join([_PROGRAM, *flags, str(module)])

    @classmethod
    def parse(cls, line: str) -> "Command":
        """Nothing in `line` is run."""
        try:
            program, *rest = shlex.split(line) or [""]
        except ValueError as error:
            raise XlaMlError(f"the command line cannot be read: {error}") from None
        if Path(program).name != _PROGRAM:
            raise XlaMlError(f"the command line must start with {_PROGRAM}")
        flags, inputs, words = {}, 0, iter(rest)
        for word in words:
            if not word.startswith("-") or word == "-":
                inputs += 1
                continue
            name, has_value, value = word.lstrip("-").partition("=")
            if name not in ("actions", "threads", *_IDLE_FLAGS):
                raise XlaMlError(f"a state cannot have {word!r}; it has --actions and --threads")
            flags[name] = value if has_value else next(words, "")
        threads = flags.get("threads")
        if (
            inputs > 1
            or "actions" not in flags
            or not re.fullmatch("[1-9][0-9]{0,2}", threads or "1")
        ):
            raise XlaMlError(
                f"the command line must be `{_PROGRAM} --actions=A,B [--threads=N] MODULE`"
            )
        actions = tuple(filter(None, map(str.strip, flags["actions"].split(","))))
        return cls(actions, int(threads) if threads else None)


def format_states(states: Iterable[State]) -> str:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(COLUMNS)
    for state in states:
        reward = "" if state.reward is None else repr(state.reward)
        walltime = f"{state.walltime:.3f}"
        rows.writerow([_as_text(state.benchmark), reward, walltime, _as_text(state.commandline)])
    return text.getvalue()


def write_states(path: Path | str, states: Iterable[State]) -> None:
    write_bytes(Path(path), format_states(states).encode())


def read_states(path: Path | str) -> list[State]:
    return parse_states(read_text(Path(path)), str(path))


def parse_states(text: str, name: str = "the input") -> list[State]:
    """Takes what a spreadsheet saves too: other separators, decimal commas, a title, totals."""
    text = LOG_PREFIX.sub("", text)
    for delimiter in ",;\t|":
        if (states := _parse(text, delimiter, name)) is not None:
            return states
    raise XlaMlError(f"{name} has no states; it needs the columns {', '.join(COLUMNS)}")


def _parse(text: str, delimiter: str, name: str) -> list[State] | None:
    """None if `delimiter` gives neither a header nor a first state."""
    places: Sequence[int] | None = None
    states = []
    for line, cells in _rows(text, delimiter, name):
        titles = [cell.lower() for cell in cells]
        # Files that were joined have it more than once.
        if set(COLUMNS) <= set(titles):
            places = [titles.index(column) for column in COLUMNS]
            continue
        if places is None and len(cells) == len(COLUMNS) and _PROGRAM in cells[-1]:
            places = range(len(COLUMNS))
        if places is None:
            continue
        try:
            benchmark, reward, walltime, command = (cells[place] for place in places)
            if not command and _NO_BENCHMARK.fullmatch(benchmark):
                continue
            numbers = _number(reward), _number(walltime) or 0.0
        except (IndexError, ValueError):
            raise XlaMlError(
                f"{name}:{line}: expected a benchmark, two numbers and a command line"
            ) from None
        states.append(State(_from_text(benchmark), *numbers, _from_text(command)))
    return None if places is None else states


def _rows(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in rows:
            cells = [cell.replace("\N{NO-BREAK SPACE}", " ").strip() for cell in row]
            if any(cells) and not cells[0].startswith(("#", "```")):
                yield rows.line_num, cells
    except csv.Error as error:
        raise XlaMlError(f"{name}:{rows.line_num}: not CSV: {error}") from None


def _number(cell: str) -> float | None:
    if not cell:
        return None
    number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(number):
        raise ValueError
    return number


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
