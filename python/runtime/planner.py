"""Gets a program's plan: from the cache, a policy, or a search."""

import dataclasses
import os
import sys
from pathlib import Path
from typing import Protocol

from xla_ml.compiler.arguments import Arguments
from xla_ml.compiler.messages import Plan
from xla_ml.compiler.trials import Rewritten
from xla_ml.compiler.worker import Worker
from xla_ml.runtime import cache
from xla_ml.runtime.explanation import Explanation, explain_plan
from xla_ml.runtime.fallback import reason_of, warn_once
from xla_ml.runtime.request import Request
from xla_ml.runtime.shared_worker import ask_compiler, settings_of_user

# By key, each with its gain, for when the cache on disk cannot be written.
_tuned_plans: dict[str, tuple[Plan, str]] = {}


class Program(Protocol):
    """What a framework is about to compile."""

    @property
    def name(self) -> str: ...

    @property
    def option_names(self) -> str:
        """Of the XLA flags that the user set for this program."""

    def identity(self) -> bytes:
        """Differs between programs and between versions of the framework, and is quick to get."""

    def hlo(self) -> bytes:
        """An HloModuleProto."""

    def options(self) -> bytes:
        """A CompileOptionsProto; empty for the defaults of our own XLA."""

    def arguments(self) -> Arguments:
        """Copies, to time it on. Raises Unsupported if it must not be timed."""

    def make_worker(self, timeout_secs: float) -> Worker:
        """One that measures in the XLA which will run the program."""


class Planner:
    def __init__(self, program: Program, request: Request) -> None:
        self._program, self._request = program, request
        context = program.identity(), program.options(), os.environ.get("XLA_FLAGS", "")
        # Validation is the front end's business, and changes no plan.
        request = dataclasses.replace(request, validate=False)
        untuned = dataclasses.replace(request, tune_secs=0.0)
        self._policy_key = cache.cache_key(str(untuned), *context)
        self._tuned_key = cache.cache_key(str(request), self._policy_key)

    @property
    def key(self) -> str:
        """The same for planners that give the same plan."""
        return self._tuned_key

    def plan(self) -> Rewritten:
        rewritten = self._tuned_before() or self._tune() or self._decide()
        if rewritten.note:
            message = f"{self._program.name} goes to stock XLA, because {rewritten.note}"
            warn_once(message, topic=message)
        return rewritten

    def explain(self) -> Explanation:
        tuned = self._tuned_before()
        found = tuned or self._decide()
        return explain_plan(self._program.name, self._request, found, bool(tuned))

    def _decide(self) -> Rewritten:
        key = self._policy_key
        return cache.load(key) or self._rewrite(key, self._request.policy)

    def _tuned_before(self) -> Rewritten | None:
        key = self._tuned_key
        found = cache.load(key) if self._request.tune_secs else None
        if found is None and key in _tuned_plans:
            return self._rewrite(key, *_tuned_plans[key])
        return found

    def _tune(self) -> Rewritten | None:
        if not self._request.tune_secs:
            return None
        from xla_ml.runtime.tuning import search

        program, chosen = self._program, self._program.option_names
        try:
            arguments = program.arguments()
            forbidden = ask_compiler(b"", lambda worker, _: settings_of_user(worker.info, chosen))
            hlo, request = program.hlo(), self._request
            tuned = search(program.name, hlo, arguments, request, forbidden, program.make_worker)
        # The policy's plan does not depend on the tuner, whatever went wrong with it.
        except Exception as error:
            reason = reason_of(error)
            message = f"{program.name} gets the policy's plan and no tuning, because {reason}"
            warn_once(message, topic=message)
            return None
        print(f"xla-ml tuned {program.name}: {tuned.describe()}", file=sys.stderr)
        _tuned_plans[self._tuned_key] = tuned.plan, tuned.describe()
        return self._rewrite(self._tuned_key, *_tuned_plans[self._tuned_key])

    def _rewrite(self, key: str, source: str | Plan, gain: str = "") -> Rewritten:
        options, chosen = self._program.options(), self._program.option_names

        def job(worker: Worker, module: Path) -> Rewritten:
            forbidden = settings_of_user(worker.info, chosen)
            return worker.rewrite(module, source, forbidden, options, guard=self._request.objective)

        rewritten = dataclasses.replace(ask_compiler(self._program.hlo(), job), gain=gain)
        cache.store(key, rewritten)
        return rewritten
