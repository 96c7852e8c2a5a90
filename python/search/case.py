"""What a plan is chosen for: a module on a number of threads."""

from dataclasses import dataclass

from xla_ml.compiler.worker import Subject
from xla_ml.corpus.manifest import Module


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
