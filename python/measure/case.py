"""What a plan is chosen for: a module on a number of threads."""

from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.messages import Subject


@dataclass(frozen=True)
class Module:
    """A program's file, and what a corpus says of it."""

    name: str
    path: Path
    family: str
    split: str
    fingerprint: str = ""
    arguments: Path | None = None
    arguments_digest: str = ""
    pinned: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    module: Module
    # None is all of the machine's cores.
    threads: int | None = None

    @property
    def name(self) -> str:
        return self.module.name + (f"@{self.threads}" if self.threads else "")

    @property
    def subject(self) -> Subject:
        return Subject(self.module.path, self.threads, self.module.arguments)
