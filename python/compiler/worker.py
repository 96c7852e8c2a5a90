"""The one client of the C++ compiler."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from xla_ml.compiler import messages
from xla_ml.compiler.binaries import child_environment, find_binary, find_tensorflow
from xla_ml.compiler.messages import Decider, Measurement, Plan, Prediction, Subject, Timer
from xla_ml.compiler.plans import action_of
from xla_ml.compiler.policies import OBJECTIVES, policy_named
from xla_ml.compiler.process import Launch, Process
from xla_ml.compiler.trials import Kernel, Rewritten, Trial
from xla_ml.errors import CompilerError, CompilerKilled, XlaMlError, is_full_disk
from xla_ml.files import ScratchFolder

# These load NumPy, which has to wait until a script has set its environment variables.
if TYPE_CHECKING:
    from xla_ml.compiler.kernel_graph import KernelGraph
    from xla_ml.compiler.training_log import Trace

R = TypeVar("R")

# A trial's programs, each beside the same one; or why they could not be timed.
Timed = Sequence[Measurement] | CompilerError


class Worker:
    """One compiler process. A crash or a hang costs only the request that caused it.

    It starts as hlo-ml-worker, which can be built before there is any policy, and becomes
    hlo-opt-ml when it is asked for an embedded one. With `embedded` it starts as that. It moves
    to TensorFlow's libraries when it is asked for a policy's folder.
    """

    def __init__(self, timeout_secs: float = 60, embedded: bool = False) -> None:
        self.timeout_secs = timeout_secs
        # On time.monotonic(). A request that runs past it raises OutOfBudget.
        self.deadline = math.inf
        self._embedded = embedded
        self._tensorflow: Path | None = None
        self._process = Process(self._launch)
        self._scratch = ScratchFolder()
        self.scratch = self._scratch.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Lets the process load while the caller does other things."""
        self._process.start()

    def stop(self) -> None:
        """Ends the process. The next request starts a new one."""
        self._process.stop()

    def close(self) -> None:
        self.stop()
        self._scratch.remove()

    def ask(self, request: messages.Request[R]) -> R:
        decider = getattr(request, "decider", None)
        policy = decider.policy if decider else ""
        if policy in OBJECTIVES and not self._embedded:
            self._embedded = True
            self._process.stop()
        elif policy not in ("", *OBJECTIVES) and not self._tensorflow:
            self._tensorflow = find_tensorflow("a policy's folder")
            self._process.stop()
        # Neither a kill nor a full disk may be stored as the fault of a plan.
        try:
            try:
                return self._process.call(request, self.timeout_secs, self.deadline)
            except CompilerKilled:
                return self._process.call(request, self.timeout_secs, self.deadline)
        except CompilerError as error:
            if is_full_disk(error):
                raise XlaMlError(str(error)) from None
            raise

    @functools.cached_property
    def info(self) -> messages.CompilerInfo:
        return self.ask(messages.Describe())

    def check_actions(self, actions: Iterable[str]) -> None:
        if unknown := sorted(set(map(action_of, actions)) - set(self.info.setting_keys)):
            raise CompilerError(
                f"unknown action {unknown[0]!r}; `hlo-opt-ml --list-actions` shows them all"
            )

    def inspect(self, module: Path) -> messages.ModuleInfo:
        return self.ask(messages.Inspect(Subject(module)))

    def as_proto(self, subject: Subject) -> bytes:
        """The HloModuleProto of a file in any format."""
        output = self.scratch / "module.pb"
        self.ask(messages.Inspect(subject, output))
        return output.read_bytes()

    def widened(self, module: Path | Subject) -> bytes:
        """The same, with its floats computed in f64. Empty if that changes nothing, or fails."""
        output = self.scratch / "widened.pb"
        try:
            changes = self.ask(messages.Inspect(_subject(module), output, widens=True)).changes
        except CompilerError:
            return b""
        return output.read_bytes() if changes else b""

    def profile_loops(self, module: Path | Subject, output: Path) -> int:
        """Runs the module, and writes its proto with the trips of loops that depend on data.

        Returns how many such loops there are.
        """
        return self.ask(messages.Inspect(_subject(module), output, profiles=True)).changes

    def relations(self, module: Path) -> dict[tuple[str, str, str], int]:
        """How often each (opcode, relation, other entity) occurs."""
        rows = self.ask(messages.Relate(Subject(module))).counts
        return {(head, relation, tail): count for head, relation, tail, count in rows}

    def decide(self, module: Path | Subject, decider: Decider) -> messages.Outcome:
        return self.ask(messages.Decide(_subject(module), decider))

    def ask_policy(
        self,
        module: Path | Subject,
        policy: str,
        pinned: Plan = (),
        forbidden: Plan = (),
        objective: str = "runtime",
    ) -> Plan:
        """The plan that hlo-opt-ml makes. `policy` is an objective, or what --policy takes.

        The plan passes the guard of `objective`, or of an embedded policy's own.
        """
        name = policy_named(policy, objective)
        guard = name if name in OBJECTIVES else name and objective
        decider = Decider(pinned, policy=name, forbidden=forbidden, guard=guard)
        return self.decide(module, decider).plan

    def guarded(self, module: Path | Subject, plan: Plan, guard: str) -> Plan:
        """`plan`, less the decisions that break the guard of the objective that `guard` names."""
        outcome = self.decide(module, Decider(plan, guard=guard))
        return outcome.plan if outcome.dropped else plan

    def trace(self, module: Path | Subject, decider: Decider) -> "Trace":
        from xla_ml.compiler.training_log import read_log

        log = self.scratch / "log"
        self.ask(messages.Log(_subject(module), decider, log))
        return read_log(log)[0]

    def replay(self, module: Path | Subject, plan: Plan, at_sites: bool = False) -> "Trace":
        return self.trace(module, Decider(plan, at_sites=at_sites))

    def survey(self, subject: Subject, decider: Decider, folder: Path) -> messages.Surveyed:
        return self.ask(messages.SurveySites(subject, decider, folder))

    def rewrite(
        self,
        module: Path | Subject,
        source: str | Plan | Path,
        forbidden: Plan = (),
        compile_options: bytes = b"",
        guard: str = "",
    ) -> Rewritten:
        """`source` is as for `decider_of`."""
        decider = decider_of(source, forbidden, guard)
        found = self.rewrite_by(_subject(module), decider, compile_options)
        return replace(found, note="") if source == "default" else found

    def rewrite_by(self, subject: Subject, decider: Decider, compile_options: bytes) -> Rewritten:
        output = self.scratch_file("rewritten.pb", b"")
        options = self.scratch_file("options.pb", compile_options)
        found = self.ask(messages.RewriteModule(subject, decider, output, options))
        protos = output.read_bytes(), options.read_bytes() if found.xla_flags else b""
        words = found.plan, found.descriptions, found.xla_flags
        return Rewritten(
            *words,
            *protos,
            found.note,
            found.dropped,
            found.program,
            plan_file=found.plan_file,
            wants_kernels=found.wants_kernels,
            instructions=found.instructions,
        )

    def scratch_file(self, name: str, contents: bytes) -> Path:
        path = self.scratch / name
        path.write_bytes(contents)
        return path

    def compile_options(self) -> bytes:
        """Of the programs that it measures; empty for the defaults of our own XLA."""
        return b""

    def fingerprint_program(self, module: Path | Subject, plan: Plan) -> str:
        """Plans with the same fingerprint build the same program."""
        return self.ask(messages.LowerPlan(_subject(module), plan)).fingerprint

    def graph(self, module: Path | Subject, plan: Plan) -> tuple[str, "KernelGraph"]:
        """The program's fingerprint, and the program as a cost model reads it."""
        from xla_ml.compiler.kernel_graph import KernelGraph

        lowered = self.ask(messages.LowerPlan(_subject(module), plan, with_graph=True))
        columns = len(self.info.kernel_features), len(self.info.kernel_amounts)
        return lowered.fingerprint, KernelGraph.from_json(lowered.graph, *columns)

    def predict(
        self,
        module: Path | Subject,
        source: Plan | Decider,
        cost_model: str = "",
        counts_memory: bool = False,
    ) -> Prediction:
        """Builds and runs nothing. `cost_model` is a file, or "" for the shipped one."""
        decider = source if isinstance(source, Decider) else Decider(source)
        return self.ask(messages.Predict(_subject(module), decider, cost_model, counts_memory))

    def measure(
        self, module: Path | Subject, plan: Plan, timer: Timer | None = None, twin: bool = False
    ) -> Measurement:
        """Without a `timer`, it only compares the outputs."""
        return self.ask(messages.Measure(_subject(module), plan, timer, twin))

    def time_trials(self, trials: Sequence[Trial], timer: Timer) -> list[Timed]:
        timed: list[Timed] = []
        for trial in trials:
            try:
                timed.append([self.measure(trial.subject, p.plan, timer) for p in trial.programs])
            except CompilerError as error:
                timed.append(error)
        return timed

    def trace_kernels(self, subject: Subject) -> tuple[Kernel, ...]:
        """Of one run of a stamped module. Our own XLA has no profiler, and gives none."""
        return ()

    def outputs(self, module: Path | Subject, plan: Plan) -> list[bytes]:
        """Runs the plan's program once. Each array of its result comes in row-major order."""
        output = self.scratch / "outputs"
        sizes = self.ask(messages.RunPlan(_subject(module), plan, output)).sizes
        with output.open("rb") as arrays:
            return [arrays.read(size) for size in sizes]

    def _launch(self) -> Launch:
        name, *flags = ("hlo-opt-ml", "--serve") if self._embedded else ("hlo-ml-worker",)
        binary = find_binary(name)
        return [str(binary), *flags], child_environment(binary, self._tensorflow)


def decider_of(source: str | Plan | Path, forbidden: Plan = (), guard: str = "") -> Decider:
    """From a plan, a plan's file, an embedded policy's name, "default", or a policy's folder."""
    common = Decider(reloads=True, forbidden=forbidden, guard=guard)
    if isinstance(source, str):
        return replace(common, policy=policy_named(source))
    if isinstance(source, Path):
        return replace(common, plan_file=source, heeds_masks=True)
    return replace(common, plan=source)


def _subject(module: Path | Subject) -> Subject:
    return module if isinstance(module, Subject) else Subject(module)
