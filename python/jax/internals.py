"""Our hooks in JAX, and its other private names. Call nothing here if `self_check` finds a fault.

JAX has no public way to swap a lowered module or to set most XLA flags for one program, so we stand
between its lowering and its call to XLA. All else (dispatch, caches, effects, errors) stays JAX's.
"""

import contextvars
import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jaxlib
import numpy as np

from xla_ml.compiler.worker import Worker
from xla_ml.jax import round_trip, stablehlo
from xla_ml.jax.callbacks import Callback, stand_ins
from xla_ml.measure.jax_worker import JaxWorker
from xla_ml.runtime.fallback import Unsupported

# A compiler option that is for us. JAX keys all its caches by it, and XLA never sees it.
MARKER = "xla_ml_request"

# Given an executable and a call's buffers, it returns what serves this call, which may be a
# `FinishedRun`, and the executable for all later calls, or None to be asked again.
Chooser = Callable[[Any, Sequence[jax.Array]], tuple[Any, Any]]

# Handles this context's compilations, in place of the one given to `intercept`.
handle_here: contextvars.ContextVar[Any] = contextvars.ContextVar("handle_here", default=None)

_arguments: contextvars.ContextVar[Sequence[Any] | None] = contextvars.ContextVar(
    "arguments", default=None
)
_lowering: contextvars.ContextVar[Any] = contextvars.ContextVar("lowering", default=None)
# By the id of the executable that keeps each alive. Executables take no weak references.
_choosers: weakref.WeakValueDictionary[int, Chooser] = weakref.WeakValueDictionary()


def versions() -> str:
    return f"jax-{jax.__version__} jaxlib-{jaxlib.__version__}"


def top_level_test() -> Callable[[], bool]:
    """A function that is false under `jit`, `grad`, `vmap` and the like."""
    from jax._src import core

    return core.trace_state_clean


@dataclass(frozen=True)
class Compilation:
    """One call from JAX to XLA: a `Program` for the planner."""

    _compile: Callable[..., Any]
    # By name, since their order differs between versions of JAX.
    _call: dict[str, Any]
    # The value of MARKER; empty if the program has none.
    marker: str

    @property
    def module(self) -> Any:
        """JAX's own StableHLO."""
        return self._call["computation"]

    @property
    def name(self) -> str:
        return self.module.operation.attributes["sym_name"].value.removeprefix("jit_")

    @property
    def platform(self) -> str:
        return self._call["backend"].platform

    @property
    def device_count(self) -> int:
        return len(self._call["executable_devices"])

    @property
    def operations(self) -> int:
        """Roughly."""
        return self.module.operation.get_asm(large_elements_limit=1).count(" = stablehlo.")

    @property
    def option_names(self) -> str:
        """Of the user's `compiler_options`."""
        return " ".join(name for name, _ in self._call["compile_options"].env_option_overrides)

    @property
    def has_effects(self) -> bool:
        """Whether a run does more than to fill buffers."""
        known = _lowering.get().compile_args
        effects = known["ordered_effects"] or known["unordered_effects"]
        return bool(effects or self.callbacks)

    @property
    def callbacks(self) -> Sequence[Callback]:
        return self._call["host_callbacks"]

    def options(self) -> bytes:
        """A CompileOptionsProto."""
        return self._call["compile_options"].SerializeAsString()

    def identity(self) -> bytes:
        """The program without its source locations, which move whenever a file is edited."""
        return versions().encode() + stablehlo.without_locations(self.module)

    def hlo(self) -> bytes:
        """An HloModuleProto."""
        return round_trip.to_hlo(self.module)

    def arguments(self) -> dict[int, np.ndarray]:
        """By their numbers among the arrays: the tokens of ordered effects do not count."""
        given, lowering = _arguments.get(), _lowering.get()
        if lowering.compile_args["mut"]:
            raise Unsupported("it has mutable references")
        if given is None:
            raise Unsupported("it was compiled ahead of time, with no arguments to time it on")
        kept = lowering.compile_args["kept_var_idx"]
        values = [value for i, value in enumerate([*lowering.const_args, *given]) if i in kept]
        types = lowering.compile_args["global_in_avals"]
        return {
            number: as_numpy(value, aval.dtype)
            for number, (value, aval) in enumerate(zip(values, types, strict=True))
        }

    def make_worker(self, timeout_secs: float) -> Worker:
        return JaxWorker(timeout_secs, self.options())

    def finish(
        self, hlo: bytes = b"", options: bytes = b"", callbacks: Sequence[Callback] = ()
    ) -> Any:
        """Has XLA compile the program, with whatever is given in place of JAX's own."""
        call = {**self._call, "host_callbacks": callbacks or self.callbacks}
        if hlo:
            call["computation"] = round_trip.from_hlo(hlo, self.module)
        if options:
            call["compile_options"] = _parse_options(options)
        return self._compile(**call)


@functools.cache
def intercept(handle: Callable[[Compilation], Any]) -> None:
    """From now on, `handle` makes each of JAX's executables. If this raises, JAX is unchanged."""
    from jax._src import compiler, pjit
    from jax._src.interpreters import pxla
    from jax._src.lib import xla_client

    compile_, call = compiler.compile_or_get_cached, pjit._pjit_call_impl_python
    compile_lowering = pxla.MeshComputation.compile
    signature = inspect.signature(compile_)
    needed = {"backend", "computation", "compile_options", "host_callbacks", "executable_devices"}
    if missing := sorted(needed - signature.parameters.keys()):
        raise TypeError(f"compile_or_get_cached has no parameter {missing[0]}")
    _take_marker(xla_client.CompileOptions())

    @functools.wraps(compile_)
    def our_compile(*arguments: Any, **keywords: Any) -> Any:
        named = signature.bind(*arguments, **keywords).arguments
        compilation = Compilation(compile_, named, _take_marker(named["compile_options"]))
        return (handle_here.get() or handle)(compilation)

    def our_call(*arguments: Any, **parameters: Any) -> Any:
        return _with(_arguments, arguments, call, *arguments, **parameters)

    def our_compile_lowering(lowering: Any, *arguments: Any, **keywords: Any) -> Any:
        compiled = _with(_lowering, lowering, compile_lowering, lowering, *arguments, **keywords)
        choose = _choosers.get(id(compiled.xla_executable)) if _choosers else None
        # JAX returns the same `compiled` when asked twice.
        if choose and not isinstance(compiled.unsafe_call.xla_executable, _Undecided):
            compiled.unsafe_call.xla_executable = _Undecided(compiled, choose)
        return compiled

    compiler.compile_or_get_cached = our_compile
    pjit._pjit_call_impl_python = our_call
    pxla.MeshComputation.compile = our_compile_lowering  # type: ignore[assignment, method-assign]


def before_first_run(executable: Any, choose: Chooser) -> None:
    """JAX may wrap one executable several times, and each wrapper's first call asks `choose`."""
    executable.keep_alive(choose)
    _choosers[id(executable)] = choose


class _Undecided:
    """Stands for an executable in JAX's slow path, until its `Chooser` has chosen.

    A first call always takes that path, and only afterwards hands an executable to the fast one.
    """

    def __init__(self, compiled: Any, choose: Chooser) -> None:
        self._compiled, self._choose, self._ours = compiled, choose, compiled.xla_executable
        run = compiled.unsafe_call
        self._has_effects = run.has_unordered_effects
        # Keeps JAX off the fast path after a call that leaves the choice open.
        run.has_unordered_effects |= run.has_host_callbacks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ours, name)

    def execute_sharded(self, buffers: Sequence[jax.Array], **keywords: Any) -> Any:
        now, later = self._choose(self._ours, buffers)
        if later is not None:
            compiled, run = self._compiled, self._compiled.unsafe_call
            for holder in (compiled, compiled._unloaded_executable, run):
                holder.xla_executable = later
            run.has_unordered_effects = self._has_effects
        return now if isinstance(now, FinishedRun) else now.execute_sharded(buffers, **keywords)


class FinishedRun:
    """Runs an executable to its end. Stands for jaxlib's results, which can be read only once."""

    def __init__(self, executable: Any, buffers: Sequence[jax.Array]) -> None:
        results = executable.execute_sharded(buffers, with_tokens=True)
        self._shards = results.disassemble_into_single_device_arrays()
        self._token = results.consume_token()
        # A callback that no output depends on may outlast them all.
        self._token.block_until_ready()
        self.outputs = [shards[0].block_until_ready() for shards in self._shards]

    def consume_token(self) -> Any:
        return self._token

    def consume_with_handlers(self, handlers: Sequence[Any], strict: bool = True) -> list[Any]:
        taken, self._shards = self._shards[: len(handlers)], self._shards[len(handlers) :]
        return [handle(shards) for handle, shards in zip(handlers, taken, strict=True)]


def _take_marker(options: Any) -> str:
    overrides = dict(options.env_option_overrides)
    if marker := overrides.pop(MARKER, ""):
        options.env_option_overrides = list(overrides.items())
    return marker


def default_options() -> bytes:
    """The CompileOptionsProto of a program on one CPU device."""
    from jax._src import compiler

    options = compiler.get_compile_options(1, 1, np.array([[0]]), detailed_logging=False)
    return options.SerializeAsString()


@dataclass(frozen=True)
class Executable:
    """jaxlib's, with what `execute` needs to hide the tokens of ordered effects."""

    loaded: Any
    token_parameters: dict[int, jax.Array]
    token_results: list[int]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loaded, name)


def compile_hlo(hlo: bytes, options: bytes) -> Executable:
    """For the first CPU device, from an HloModuleProto. Its Python callbacks return zeros."""
    module = round_trip.from_hlo(hlo)
    callbacks = stand_ins(module) if b"python_cpu_callback" in hlo else []
    parameters, results = stablehlo.tokens(module)
    loaded = stablehlo.compile_for_cpu(module, _parse_options(options), callbacks)
    [device] = loaded.local_devices()
    tokens = {number: jax.device_put(np.zeros(0, bool), device) for number in parameters}
    return Executable(loaded, tokens, results)


def parameter_types(hlo: bytes) -> list[tuple[tuple[int, ...], np.dtype]]:
    """Of the arrays alone."""
    from jax._src.lib import xla_client

    shapes = xla_client.XlaComputation(hlo).program_shape().parameter_shapes()
    return [(tuple(s.dimensions()), s.numpy_dtype()) for s in shapes if not s.is_token()]


def execute(executable: Any, arguments: Sequence[jax.Array]) -> list[jax.Array]:
    """From arrays to arrays. One of jaxlib's own executables will do, if it has no tokens."""
    if not isinstance(executable, Executable):
        executable = Executable(executable, {}, [])
    inputs = [*arguments]
    for number, token in executable.token_parameters.items():
        inputs.insert(number, token)
    results = executable.loaded.execute_sharded(inputs).disassemble_into_single_device_arrays()
    outputs = [shards[0].block_until_ready() for shards in results]
    for number in reversed(executable.token_results):
        del outputs[number]
    return outputs


def lowered_parameters(
    jitted: Any, lowered: Any, arguments: Sequence[Any]
) -> list[tuple[Any, Any]]:
    """The leaves of `arguments` that are the module's parameters, each with its type."""
    # Static and unused arguments are not parameters, and no public interface says which they are.
    # keep_unused=True would change the module, and cannot be added to a function that is jitted.
    static = {number % len(arguments) for number in jitted._jit_info.static_argnums if arguments}
    leaves = jax.tree.leaves([a for number, a in enumerate(arguments) if number not in static])
    typed = list(zip(leaves, jax.tree.leaves(lowered.args_info), strict=True))
    used = sorted(lowered._lowering.compile_args["kept_var_idx"])
    return [(leaf, info.dtype) for leaf, info in (typed[index] for index in used)]


def as_numpy(value: Any, dtype: Any) -> np.ndarray:
    if jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key):
        return np.array(jax.random.key_data(value))
    return np.asarray(value).astype(dtype)


def _with(variable: Any, value: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    token = variable.set(value)
    try:
        return function(*arguments, **keywords)
    finally:
        variable.reset(token)


def _parse_options(options: bytes) -> Any:
    from jax._src.lib import xla_client

    return xla_client.CompileOptions.ParseFromString(options)
