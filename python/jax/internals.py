"""Every private name of JAX that we use. Call nothing here unless `version_fault` is empty.

JAX has no public way to swap a lowered module or to set most XLA flags for one program, so we stand
between its lowering and its call to XLA. All else (dispatch, caches, effects, errors) stays JAX's.
"""

import contextvars
import functools
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jaxlib
import numpy as np

from xla_ml.compiler.jax_worker import JaxWorker
from xla_ml.compiler.worker import Worker
from xla_ml.planning.fallback import NoArguments, Unsupported

OLDEST, NEWEST = (0, 10, 0), (0, 12, 1)

# A compiler option that is for us. JAX keys all its caches by it, and XLA never sees it.
MARKER = "xla_ml_request"

_arguments: contextvars.ContextVar[Sequence[Any] | None] = contextvars.ContextVar(
    "arguments", default=None
)
_lowering: contextvars.ContextVar[Any] = contextvars.ContextVar("lowering", default=None)


def versions() -> str:
    return f"jax-{jax.__version__} jaxlib-{jaxlib.__version__}"


def version_fault() -> str:
    for name, version in (("jax", jax.__version__), ("jaxlib", jaxlib.__version__)):
        if not OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:3])) <= NEWEST:
            oldest, newest = (".".join(map(str, bound)) for bound in (OLDEST, NEWEST))
            return f"{name} {version} is unknown to this release, which has {oldest} to {newest}"
    return ""


def top_level_test() -> Callable[[], bool]:
    """A function that is false under `jit`, `grad`, `vmap` and the like."""
    from jax._src import core

    return core.trace_state_clean


@dataclass(frozen=True)
class Compilation:
    """One call from JAX to XLA: a `Program` for the planner."""

    _compile: Callable[..., Any]
    _backend: Any
    _module: Any
    _devices: np.ndarray
    _options: Any
    _callbacks: Sequence[Any]
    _rest: tuple[Any, ...]
    # The value of MARKER; empty if the program has none.
    marker: str

    @property
    def name(self) -> str:
        return self._module.operation.attributes["sym_name"].value.removeprefix("jit_")

    @property
    def platform(self) -> str:
        return self._backend.platform

    @property
    def device_count(self) -> int:
        return self._devices.size

    @property
    def operations(self) -> int:
        """Roughly."""
        return self._module.operation.get_asm(large_elements_limit=1).count(" = stablehlo.")

    @property
    def option_names(self) -> str:
        """Of the user's `compiler_options`."""
        return " ".join(name for name, _ in self._options.env_option_overrides)

    def options(self) -> bytes:
        """A CompileOptionsProto."""
        return self._options.SerializeAsString()

    def identity(self) -> bytes:
        """The program without its source locations, which move whenever a file is edited."""
        from jax._src.lib.mlir import passmanager

        text = io.BytesIO()
        text.write(versions().encode())
        with self._module.context:
            copy = self._module.operation.clone(ip=False)
            passmanager.PassManager.parse("builtin.module(strip-debuginfo)").run(copy)
            copy.write_bytecode(text)
        return text.getvalue()

    def hlo(self) -> bytes:
        """An HloModuleProto."""
        from jax._src.interpreters import mlir
        from jax._src.lib import _jax

        return _jax.mlir.mlir_module_to_xla_computation(
            mlir.module_to_bytecode(self._module),
            use_tuple_args=self._options.parameter_is_tupled_arguments,
        ).as_serialized_hlo_module_proto()

    def arguments(self) -> dict[int, np.ndarray]:
        given, lowering = _arguments.get(), _lowering.get()
        effects = ("ordered_effects", "unordered_effects", "mut")
        if self._callbacks or any(lowering.compile_args[kind] for kind in effects):
            raise Unsupported("timing it would repeat its callbacks or side effects")
        if given is None:
            raise NoArguments("it was compiled ahead of time, with no arguments to time it on")
        kept = lowering.compile_args["kept_var_idx"]
        values = [value for i, value in enumerate([*lowering.const_args, *given]) if i in kept]
        types = lowering.compile_args["global_in_avals"]
        return {
            number: as_numpy(value, aval.dtype)
            for number, (value, aval) in enumerate(zip(values, types, strict=True))
        }

    def make_worker(self, timeout_secs: float) -> Worker:
        return JaxWorker(timeout_secs, self.options())

    def finish(self, hlo: bytes = b"", options: bytes = b"") -> Any:
        """Has XLA compile the program, with the module or the options replaced if given."""
        from jax._src.lib.mlir import ir

        module = self._module
        if hlo:
            module = ir.Module.parse(_to_stablehlo(hlo), module.context)
            if _signature(module) != _signature(self._module):
                raise ValueError("the rewritten module has another signature")
        chosen = _parse_options(options) if options else self._options
        if hlo:
            # The round trip leaves the older kind of sharding mark, of which XLA would warn.
            chosen = _parse_options(chosen.SerializeAsString())
            chosen.executable_build_options.use_shardy_partitioner = False
        return self._compile(
            self._backend, module, self._devices, chosen, self._callbacks, *self._rest
        )


@functools.cache
def intercept(handle: Callable[[Compilation], Any]) -> None:
    """From now on, `handle` makes each of JAX's executables."""
    from jax._src import compiler, pjit
    from jax._src.interpreters import pxla

    compile_, call = compiler.compile_or_get_cached, pjit._pjit_call_impl_python
    compile_lowering = pxla.MeshComputation.compile

    def our_compile(
        backend: Any, module: Any, devices: Any, options: Any, callbacks: Any, *rest: Any
    ) -> Any:
        overrides = dict(options.env_option_overrides)
        if marker := overrides.pop(MARKER, ""):
            options.env_option_overrides = list(overrides.items())
        return handle(
            Compilation(compile_, backend, module, devices, options, callbacks, rest, marker)
        )

    def our_call(*arguments: Any, **parameters: Any) -> Any:
        return _with(_arguments, arguments, call, *arguments, **parameters)

    def our_compile_lowering(lowering: Any, *arguments: Any, **keywords: Any) -> Any:
        return _with(_lowering, lowering, compile_lowering, lowering, *arguments, **keywords)

    compiler.compile_or_get_cached = our_compile  # type: ignore[assignment]
    pjit._pjit_call_impl_python = our_call
    pxla.MeshComputation.compile = our_compile_lowering  # type: ignore[assignment, method-assign]


def default_options() -> bytes:
    """The CompileOptionsProto of a program on one CPU device."""
    from jax._src import compiler

    options = compiler.get_compile_options(1, 1, np.array([[0]]), detailed_logging=False)
    return options.SerializeAsString()


def compile_hlo(hlo: bytes, options: bytes) -> Any:
    """An executable for the first CPU device, from an HloModuleProto."""
    from jax._src.lib import xla_client

    device = jax.devices("cpu")[0]
    devices = xla_client.DeviceList((device,))
    return device.client.compile_and_load(_to_stablehlo(hlo), devices, _parse_options(options))


def parameter_types(hlo: bytes) -> list[tuple[tuple[int, ...], np.dtype]]:
    from jax._src.lib import xla_client

    shapes = xla_client.XlaComputation(hlo).program_shape().parameter_shapes()
    return [(tuple(shape.dimensions()), shape.numpy_dtype()) for shape in shapes]


def execute(executable: Any, arguments: Sequence[jax.Array]) -> list[jax.Array]:
    results = executable.execute_sharded(arguments).disassemble_into_single_device_arrays()
    return [shards[0].block_until_ready() for shards in results]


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


def _to_stablehlo(hlo: bytes) -> bytes:
    from jax._src.lib import _jax

    return _jax.mlir.hlo_to_stablehlo(hlo)


def _parse_options(options: bytes) -> Any:
    from jax._src.lib import xla_client

    return xla_client.CompileOptions.ParseFromString(options)


def _signature(module: Any) -> str:
    from jax._src.lib.mlir import ir

    return str(ir.SymbolTable(module.operation)["main"].attributes["function_type"])
