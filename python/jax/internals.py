"""Our hooks in JAX, and its other private names. Call nothing here if `self_check` finds a fault.

JAX has no public way to swap a lowered module or to set most XLA flags for one program, so we stand
between its lowering and its call to XLA. All else (dispatch, caches, effects, errors) stays JAX's.
"""

import contextvars
import functools
import inspect
import os
import re
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jaxlib
import numpy as np

from xla_ml.compiler.worker import Worker
from xla_ml.cores import available_cores
from xla_ml.jax import per_device, round_trip, source_lines, stablehlo, xla_hooks
from xla_ml.jax.callbacks import Callback
from xla_ml.measure.jax_worker import JaxWorker
from xla_ml.runtime.fallback import Unsupported
from xla_ml.runtime.source import Line, Lines, calling_line

# A compiler option that is for us. JAX keys all its caches by it, and XLA never sees it.
MARKER = "xla_ml_request"

_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
# Primitives that hold the user's own functions.
_CONTROL_FLOW = "scan", "while", "cond"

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


@functools.cache
def cache_key_setter() -> Callable[[object], None]:
    """JAX keys its caches by the value that this was last given, in all threads."""
    context: Any = jax.make_user_context(None)
    # Public from JAX 0.10.2 on.
    return (context if hasattr(context, "set_global") else context._obj).set_global


def is_exporting(caller: types.FrameType) -> bool:
    return caller.f_globals.get("__name__", "").startswith("jax._src.export")


@dataclass(frozen=True)
class Compilation:
    """One call from JAX to XLA: a `Program` for the planner."""

    _compile: Callable[..., Any]
    # By name, since their order differs between versions of JAX.
    _call: dict[str, Any]
    _lowering: Any
    # The value of MARKER; empty if the program has none.
    marker: str

    @property
    def module(self) -> Any:
        """JAX's own StableHLO."""
        return self._call["computation"]

    @property
    def name(self) -> str:
        name = self.module.operation.attributes["sym_name"].value.removeprefix("jit_")
        return {"_lambda": "<lambda>", "_fun": "pmap"}.get(name, name)

    @functools.cached_property
    def source(self) -> Line | None:
        """Where its function is defined."""
        known = self._lowering and self._lowering.compile_args["all_args_info"]
        found = known and re.search(r" at (.*):(\d+)$", known.debug_info.func_src_info or "")
        return Line(found[1], int(found[2])) if found else None

    @property
    def users_source(self) -> Line | None:
        """The same; or for one of JAX's own, the user's line that is calling it."""
        return calling_line() if self._is_jaxs_own else self.source

    @property
    def _is_jaxs_own(self) -> bool:
        return self.source is not None and self.source.file.startswith(_JAX_FOLDER)

    @property
    def is_operation(self) -> bool:
        """Whether it is one of JAX's own functions, called outside `jit`."""
        is_mapped = self.device_count > 1 and b"manual_computation" in self.identity()
        return self._is_jaxs_own and not is_mapped and self.name not in _CONTROL_FLOW

    @property
    def backend(self) -> Any:
        return self._call["backend"]

    @property
    def devices(self) -> Any:
        return self._call["executable_devices"]

    @property
    def threads(self) -> int:
        """The devices share the machine's cores."""
        return max(available_cores() // self.device_count, 1)

    @property
    def platform(self) -> str:
        return self.backend.platform

    @property
    def device_count(self) -> int:
        return len(self.devices)

    @property
    def option_names(self) -> str:
        """Of the user's `compiler_options`."""
        return " ".join(name for name, _ in self._call["compile_options"].env_option_overrides)

    @property
    def has_effects(self) -> bool:
        """Whether a run does more than to fill buffers."""
        known = self._lowering.compile_args
        effects = known["ordered_effects"] or known["unordered_effects"]
        return bool(effects or self.callbacks)

    @property
    def callbacks(self) -> Sequence[Callback]:
        return self._call["host_callbacks"]

    def options(self) -> bytes:
        """A CompileOptionsProto."""
        return self._options

    @functools.cached_property
    def _options(self) -> bytes:
        return self._call["compile_options"].SerializeAsString()

    def options_with(self, overrides: Mapping[str, Any]) -> bytes:
        """The same, with more `compiler_options`."""
        options = parse_options(self.options())
        options.env_option_overrides = [*options.env_option_overrides, *overrides.items()]
        return options.SerializeAsString()

    def identity(self) -> bytes:
        """The program without its source locations, which move whenever a file is edited."""
        return self._identity

    @functools.cached_property
    def _identity(self) -> bytes:
        return versions().encode() + stablehlo.without_locations(self.module)

    def hlo(self) -> bytes:
        """An HloModuleProto, of what each device runs."""
        return round_trip.to_hlo(self._part.module if self._part else self.module)

    @functools.cached_property
    def _part(self) -> per_device.Part | None:
        if self.device_count == 1:
            return None
        if not xla_hooks.are_available():
            raise Unsupported("it runs on several devices, and that needs JAX 0.10.2")
        if part := per_device.Part.inside(self.module):
            return part
        # Without the hook, XLA would go on to generate code for a module that skipped its passes.
        xla_hooks.check_scheduled(per_device.PARTITIONING_PASSES)
        options = self.options_with(per_device.PARTITIONING)
        proto = xla_hooks.scheduled(self.module, lambda module: self._build(module, options))
        return per_device.Part.of(proto, self.module)

    def located(self) -> tuple["Compilation", Lines]:
        """The same program, where each instruction's `op_name` tells its line."""
        module, lines = source_lines.stamped(self.module)
        return replace(self, _call={**self._call, "computation": module}), lines

    def lowered(self, hlo: bytes, options: bytes) -> bytes:
        """The HloModuleProto that XLA's passes leave. The arguments are as for `build`."""
        if not xla_hooks.are_available():
            return b""
        return xla_hooks.lowered(self._module_of(hlo), lambda module: self._build(module, options))

    def arguments(self) -> dict[int, np.ndarray]:
        """By their numbers among the arrays: the tokens of ordered effects do not count."""
        given, lowering = _arguments.get(), self._lowering
        if self.device_count > 1:
            raise Unsupported("it runs on several devices")
        if lowering.compile_args["mut"]:
            raise Unsupported("it has mutable references")
        if given is None:
            raise Unsupported("it was compiled ahead of time, with no arguments to time it on")
        kept = lowering.compile_args["kept_var_idx"]
        values = [value for i, value in enumerate([*lowering.const_args, *given]) if i in kept]
        avals = lowering.compile_args["global_in_avals"]
        return {
            number: as_numpy(value, aval.dtype)
            for number, (value, aval) in enumerate(zip(values, avals, strict=True))
        }

    def make_worker(self, timeout_secs: float) -> Worker:
        return JaxWorker(timeout_secs, self.options())

    def finish(self) -> Any:
        """The executable that JAX would have without us."""
        return self._compile(**self._call)

    def build(
        self,
        hlo: bytes = b"",
        options: bytes = b"",
        callbacks: Sequence[Callback] = (),
        reorder: xla_hooks.Transform | None = None,
    ) -> Any:
        """Has XLA compile the program anew, with whatever is given in place of JAX's own.

        `reorder` gets the module after XLA's passes.
        """
        module = self._module_of(hlo)
        build = functools.partial(self._build, options=options, callbacks=callbacks)
        return xla_hooks.compile_through(module, build, reorder) if reorder else build(module)

    def _module_of(self, hlo: bytes) -> Any:
        if not hlo:
            return self.module
        if self._part:
            return self._part.on_all_devices(round_trip.from_hlo(hlo, self._part.module))
        return round_trip.from_hlo(hlo, self.module)

    def _build(self, module: Any, options: bytes, callbacks: Sequence[Callback] = ()) -> Any:
        from jax._src import compiler

        parsed = parse_options(options) if options else self._call["compile_options"]
        callbacks = callbacks or self.callbacks
        # JAX's cache knows nothing of XLA's hooks, and what it loads cannot be stored again.
        if jax.config.values["jax_compilation_cache_dir"]:
            arguments = self.backend, module, self.devices, parsed, callbacks
            return compiler.backend_compile_and_load(*arguments)
        changed = {"computation": module, "compile_options": parsed, "host_callbacks": callbacks}
        return self._compile(**self._call | changed)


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
    # Making one would read XLA_FLAGS for good, and the script may have yet to set them.
    if not hasattr(xla_client.CompileOptions, "env_option_overrides"):
        raise TypeError("CompileOptions has no env_option_overrides")

    @functools.wraps(compile_)
    def our_compile(*arguments: Any, **keywords: Any) -> Any:
        named = signature.bind(*arguments, **keywords).arguments
        marker = _take_marker(named["compile_options"])
        compilation = Compilation(compile_, named, _lowering.get(), marker)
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


def watch_first_run(executable: Any, watch: Callable[[Sequence[jax.Array]], None]) -> None:
    """The same, for one that only looks at the buffers."""
    earlier = _choosers.get(id(executable))

    def choose(ours: Any, buffers: Sequence[jax.Array]) -> tuple[Any, Any]:
        watch(buffers)
        return earlier(ours, buffers) if earlier else (ours, ours)

    before_first_run(executable, choose)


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
        # For each result, its shard on each device.
        self.outputs = jax.block_until_ready(self._shards)

    def consume_token(self) -> Any:
        return self._token

    def consume_with_handlers(self, handlers: Sequence[Any], strict: bool = True) -> list[Any]:
        taken, self._shards = self._shards[: len(handlers)], self._shards[len(handlers) :]
        return [handle(shards) for handle, shards in zip(handlers, taken, strict=True)]


def copy_of(buffer: Any) -> jax.Array:
    layout = buffer.format.layout
    is_by_row = not layout or layout.major_to_minor == tuple(range(buffer.ndim))
    # JAX 0.10 scrambles any other layout unless it is named, which costs a compilation.
    with jax.transfer_guard("allow"):
        return jax.device_put(buffer, None if is_by_row else buffer.format, may_alias=False)


def _take_marker(options: Any) -> str:
    overrides = dict(options.env_option_overrides)
    if marker := overrides.pop(MARKER, ""):
        options.env_option_overrides = list(overrides.items())
    return marker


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


def parse_options(options: bytes) -> Any:
    from jax._src.lib import xla_client

    return xla_client.CompileOptions.ParseFromString(options)
