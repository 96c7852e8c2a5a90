"""What Python and the C++ worker say to each other.

The build makes a C++ struct of each dataclass here, so the two sides cannot drift apart. That is
why this file imports nothing of ours. Paths name files that both processes can reach.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

Reply = TypeVar("Reply")

# Steps such as "cse" or "unroll@2".
Plan = tuple[str, ...]

# Added to both sides of a ratio of temporaries, because a program can have none at all.
PAGE_BYTES = 4096


class Request(Generic[Reply]):
    """A message that the worker answers with a `Reply`."""


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Subject:
    """A module's file, and how it runs: by default, on all cores and generated arguments."""

    path: Path
    threads: int | None = None
    arguments: Path | None = None


@dataclass(frozen=True)
class ActionInfo:
    name: str
    description: str
    # Shared by settings that exclude each other; empty for all else.
    setting_key: str = ""
    # One of our own rewrites, which can name a site.
    is_at_sites: bool = False
    # One of those that orders the kernels which XLA's passes leave.
    is_at_kernels: bool = False
    # It can put work on one thread that stock XLA spreads over all.
    may_serialize: bool = False
    often_gains: bool = False


@dataclass(frozen=True)
class CompilerInfo:
    xla_version: str
    cores: int
    # All but `stop`.
    actions: tuple[ActionInfo, ...]
    # The columns of a KernelGraph.
    kernel_features: tuple[str, ...]
    kernel_amounts: tuple[str, ...]

    @cached_property
    def setting_keys(self) -> dict[str, str]:
        return {action.name: action.setting_key for action in self.actions}

    @cached_property
    def site_actions(self) -> tuple[str, ...]:
        return tuple(action.name for action in self.actions if action.is_at_sites)

    @cached_property
    def kernel_actions(self) -> tuple[str, ...]:
        return tuple(action.name for action in self.actions if action.is_at_kernels)

    @cached_property
    def promising_actions(self) -> tuple[str, ...]:
        """Those that often gain, with our own rewrites first."""
        ours_first = sorted(self.actions, key=lambda action: not action.is_at_sites)
        return tuple(action.name for action in ours_first if action.often_gains)

    def canonical(self, plan: Iterable[str]) -> Plan:
        """Rewrites in their order, then settings, which take effect together, in a fixed one."""
        return tuple(sorted(plan, key=lambda action: self.setting_keys.get(action, "")))


@dataclass(frozen=True)
class Describe(Request[CompilerInfo]):
    pass


@dataclass(frozen=True)
class ModuleInfo:
    fingerprint: str
    instructions: int
    # How many loops were profiled, or 1 if any float was widened.
    changes: int = 0


@dataclass(frozen=True)
class Inspect(Request[ModuleInfo]):
    """`output` gets the module's proto."""

    subject: Subject
    output: Path | None = None
    # First have it compute its floats in f64.
    widens: bool = False
    # First run it, and note the trips of its loops that depend on data.
    profiles: bool = False


@dataclass(frozen=True)
class Relations:
    # Rows of an opcode, a relation, another entity, and how often that occurs.
    counts: Any


@dataclass(frozen=True)
class Relate(Request[Relations]):
    subject: Subject


@dataclass(frozen=True)
class Steering:
    """How a search overrules a policy. A step is an action at one site, or at all."""

    # Whole-module actions, which come before the policy's.
    pinned: Plan = ()
    preferred: frozenset[str] = frozenset()
    avoided: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Overruling:
    """In place of the policy's decision at the site with this key, which offers `offered`."""

    key: str
    offered: str
    action: str


@dataclass(frozen=True)
class InCut:
    """The decision that a site's cut is for. The policy decides at the sites after it."""

    # Any of the site's choices, and the one to take or "stop".
    offered: str
    action: str
    # What the program's own episode took at the sites that span the module.
    spanning: Plan = ()


@dataclass(frozen=True)
class Decider:
    """Who decides: `plan` or the one in `plan_file`, and then `policy` if there is one."""

    plan: Plan = ()
    plan_file: Path | None = None
    # The name of an embedded policy, or a folder. That stays loaded unless `reloads`.
    policy: str = ""
    reloads: bool = False
    seed: int = 0
    forbidden: Plan = ()
    steering: Steering | None = None
    # The first that names a site counts.
    overruled: tuple[Overruling, ...] = ()
    in_cut: InCut | None = None
    # The log of a plan has a step for each site, even if the plan names none.
    at_sites: bool = False
    # An objective. The plan then loses the decisions that break that objective's guard.
    guard: str = ""
    # The plan also loses the steps that a policy could not take here.
    heeds_masks: bool = False


@dataclass(frozen=True)
class Place:
    # The `op_name` of a step's site; empty for a step on the whole module.
    op_name: str
    # The site's estimated share of the module's time.
    time_share: float


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    descriptions: tuple[str, ...]
    xla_flags: str
    # Why the plan is empty, if there was no choice.
    note: str
    # A sentence for each decision that a guard dropped, or that found no site.
    dropped: tuple[str, ...]
    # The text of the plan's file.
    plan_file: str
    places: tuple[Place, ...] = ()
    # It has yet to order the kernels, by `OrderKernels`.
    wants_kernels: bool = False
    # After XLA's passes, if a guard ran them.
    instructions: int = 0
    # From `RewriteModule` alone: the same wherever another XLA gets the same module and flags.
    program: str = ""


@dataclass(frozen=True)
class Decide(Request[Outcome]):
    subject: Subject
    decider: Decider


@dataclass(frozen=True)
class RewriteModule(Request[Outcome]):
    """For another XLA to lower. `output` gets the module, if it changed."""

    subject: Subject
    decider: Decider
    output: Path
    # A CompileOptionsProto, whose flags are honoured. It gets the plan's settings.
    compile_options: Path


@dataclass(frozen=True)
class Ordered:
    outcome: Outcome
    # Of temporaries.
    bytes_before: int
    bytes_after: int


@dataclass(frozen=True)
class OrderKernels(Request[Ordered]):
    """Rewrites `lowered`, which another XLA's passes made of the subject, a rewritten module."""

    subject: Subject
    decider: Decider
    lowered: Path
    compile_options: Path


@dataclass(frozen=True)
class Memory:
    temp_bytes: int
    # The most that XLA's library may allocate beside them.
    scratch_bytes: int


@dataclass(frozen=True)
class CountMemory(Request[Memory]):
    """In our XLA, for a module that `RewriteModule` would take."""

    subject: Subject
    plan: Plan
    compile_options: Path


@dataclass(frozen=True)
class SurveyedSite:
    key: str
    description: str
    choices: tuple[str, ...]
    taken: str
    features: tuple[float, ...]
    spans_module: bool
    # One of the kernels that XLA's passes leave.
    is_kernel: bool
    # The fingerprint of its cut, which is FINGERPRINT.pb in the folder. Empty where only the whole
    # program can show what a choice does.
    cut: str
    # Of the instructions that were cut out.
    stamps: tuple[int, ...]


@dataclass(frozen=True)
class Surveyed:
    feature_names: tuple[str, ...]
    sites: tuple[SurveyedSite, ...]


@dataclass(frozen=True)
class SurveySites(Request[Surveyed]):
    """Lists a policy's decisions, and cuts each site out.

    `folder` also gets `stamped.pb`: the module with "xla_ml_N" as each instruction's `op_name`.
    """

    subject: Subject
    decider: Decider
    folder: Path


@dataclass(frozen=True)
class Leaf:
    """A variable, a constant, a size or a type of a subgraph, in one place where that occurs."""

    name: str
    type: str
    # The least and the greatest value. As text, since JSON rounds 64 bits and has no infinity.
    low: str = ""
    high: str = ""
    may_be_nan: bool = False
    # A variable's length along the subgraph's axis, or 0 for a scalar. With no axis, a number that
    # arrays of equal dimensions share, which is 0 for the root's.
    extent: int = 0


@dataclass(frozen=True)
class Subgraph:
    term: str
    leaves: tuple[Leaf, ...]
    # The same for subgraphs whose terms, types and order of bounds are.
    key: str
    runs: float
    # What XLA's simplifier makes of it alone. Empty if that is no term over the same leaves.
    simplified: str


@dataclass(frozen=True)
class Mined:
    subgraphs: tuple[Subgraph, ...]
    # Of all the module's instructions.
    runs: float
    # How often each rule of the file fired.
    fired: tuple[int, ...]


@dataclass(frozen=True)
class Mine(Request[Mined]):
    """Simplifies the module, applies `rules`, and cuts out what runs most often."""

    subject: Subject
    # A file; else the embedded ones.
    rules: Path | None = None
    most_subgraphs: int = 0
    least_operations: int = 1
    most_operations: int = 5
    # Cut them out before XLA's simplifier, to see what that does.
    is_unsimplified: bool = False


@dataclass(frozen=True)
class Log(Request[Done]):
    """Writes a training log, with no reward."""

    subject: Subject
    decider: Decider
    output: Path


@dataclass(frozen=True)
class Lowered:
    # Plans with the same fingerprint build the same program.
    fingerprint: str
    # If it was asked for: what `KernelGraph.from_json` reads.
    graph: Any


@dataclass(frozen=True)
class LowerPlan(Request[Lowered]):
    subject: Subject
    plan: Plan
    with_graph: bool = False


@dataclass(frozen=True)
class VisitedSite:
    number: int
    choices: tuple[str, ...]
    time_share: float
    memory_share: float


@dataclass(frozen=True)
class Prediction:
    plan: Plan
    # Its fingerprint.
    program: str
    time_secs: float
    speedup: float
    # One standard deviation of the error in the speed-up's logarithm.
    doubt: float
    # By each of the model's networks.
    log_speedups: tuple[float, ...]
    instructions: int
    # 0 unless it was asked for.
    temp_bytes: int
    # Those that a steered policy was asked about.
    sites: tuple[VisitedSite, ...]
    # What XLA's library may allocate beside `temp_bytes`. Also 0 unless it was asked for.
    scratch_bytes: int = 0


@dataclass(frozen=True)
class Predict(Request[Prediction]):
    subject: Subject
    decider: Decider
    # A file, or "" for the shipped one.
    cost_model: str = ""
    counts_memory: bool = False


@dataclass(frozen=True)
class Outputs:
    # The bytes of each array, which follow each other in the file in row-major order.
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class RunPlan(Request[Outputs]):
    subject: Subject
    plan: Plan
    output: Path


@dataclass(frozen=True)
class Timer:
    # Rounds go on until both of these are reached.
    budget_secs: float = 0.12
    min_rounds: int = 5
    # They stop after two, if both speed-ups are below this.
    hopeless_speedup: float = 0.6
    # Also read the processor's counters.
    counts: bool = False


@dataclass(frozen=True)
class Costs:
    time_secs: float
    temp_bytes: int
    instructions: int
    compile_secs: float = 0
    # Of all threads in one run, if that was measured.
    cpu_secs: float = 0


@dataclass(frozen=True)
class Measurement:
    """A plan's program beside stock XLA's. Stores and reports hold these."""

    speedup: float
    speedup_interval: tuple[float, float]
    stock: Costs
    optimized: Costs
    # How the outputs differ from stock XLA's; empty if they agree.
    mismatch: str = ""
    # If they were read: for "stock" and "optimized", with why any are "unavailable".
    counters: dict[str, Any] = field(default_factory=dict)
    # The largest difference, relative to the largest element of its output.
    largest_error: float = 0
    # Rounding alone changes stock XLA's own integers or NaNs, so a mismatch shows no fault.
    stock_is_unstable: bool = False
    # The plan's outputs are those of XLA's interpreter, and stock XLA's are not.
    stock_is_wrong: bool = False

    @property
    def memory(self) -> float:
        """Our temporaries over stock XLA's."""
        return (self.optimized.temp_bytes + PAGE_BYTES) / (self.stock.temp_bytes + PAGE_BYTES)

    @property
    def size(self) -> float:
        return self.optimized.instructions / self.stock.instructions

    @property
    def compile_time(self) -> float:
        return self.optimized.compile_secs / self.stock.compile_secs


@dataclass(frozen=True)
class Measure(Request[Measurement]):
    """Without a `timer`, it only compares the outputs."""

    subject: Subject
    plan: Plan
    timer: Timer | None = None
    # Stock XLA's own program scores exactly 1, unless this has it built and timed again.
    twin: bool = False
    # Settle a mismatch with XLA's slow interpreter.
    interprets: bool = False


# The environment's sessions, which the client numbers.


@dataclass(frozen=True)
class ObserverInfo:
    name: str
    # How a client reads it: one of those in env/observations.py.
    type: str
    description: str
    is_deterministic: bool
    is_platform_dependent: bool


@dataclass(frozen=True)
class Spaces:
    xla_version: str
    cores: int
    # From `stop` on.
    actions: tuple[ActionInfo, ...]
    observations: tuple[ObserverInfo, ...]
    features: tuple[str, ...]
    opcodes: tuple[str, ...]
    embedding_size: int = 0
    site_features: tuple[str, ...] = ()


@dataclass(frozen=True)
class ListSpaces(Request[Spaces]):
    pass


@dataclass(frozen=True)
class AddBenchmark(Request[Done]):
    """Makes it the one that sessions start on. `name` is for messages."""

    subject: Subject
    name: str


@dataclass(frozen=True)
class FeatureRecord:
    record: dict[str, Any]


@dataclass(frozen=True)
class RecordFeatures(Request[FeatureRecord]):
    """Works even if the module's constants were elided."""

    benchmark: AddBenchmark
    with_embeddings: bool


@dataclass(frozen=True)
class Stepped:
    had_effect: bool
    # The actions that were not masked.
    taken: Plan
    observations: tuple[Any, ...]
    # The episode's steps so far that found no site.
    without_site: Plan = ()


@dataclass(frozen=True)
class StepSession(Request[Stepped]):
    """An error in an action ends the session."""

    session: int
    actions: Plan
    observations: tuple[str, ...]
    # Take masked actions too, as a replay does.
    forces: bool
    # First begin the session, on the latest benchmark.
    starts: bool = False


@dataclass(frozen=True)
class ForkSession(Request[Done]):
    session: int
    copy: int


@dataclass(frozen=True)
class EndSession(Request[Done]):
    session: int
