"""`jit`, and the function that it returns."""

import enum
import functools
import os
import threading
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record

from xla_ml.runtime.explanation import Explanation, explain_fallback
from xla_ml.runtime.fallback import (
    SWITCH,
    Unsupported,
    is_switched_off,
    reason_of,
    shortened,
    warn_once,
)
from xla_ml.runtime.planner import Planner
from xla_ml.runtime.request import Request
from xla_ml.tensorflow.lowering import Lowered
from xla_ml.tensorflow.running import Executable
from xla_ml.tensorflow.tracing import Call, VariableCreationError, compiled, signature_of
from xla_ml.tensorflow.validation import run_validated

# What TensorFlow raises, before it runs anything, for a function that XLA cannot compile.
_REFUSALS = (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError, tf.errors.NotFoundError)


class _Fallback(enum.Enum):
    STOCK = "runs as under tf.function(jit_compile=True)"
    UNCOMPILED = "runs as it is"


_Way = Executable | _Fallback


class Jitted:
    """What `jit` returns. It compiles once for each signature, as `tf.function` does."""

    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._request = function, request
        self._name = getattr(function, "__name__", None) or type(function).__name__
        self._stock = compiled(function)
        # By trace, and then by the arguments' shapes.
        self._ways: weakref.WeakKeyDictionary[Any, dict[Any, _Way]] = weakref.WeakKeyDictionary()
        self._untraceable: set[Hashable] = set()
        self._first_call = threading.RLock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if tf.config.functions_run_eagerly():
            return self._function(*args, **kwargs)
        # An outer function may go to XLA itself, or be saved.
        if not tf.executing_eagerly():
            return self._stock(*args, **kwargs)
        if self._untraceable and signature_of(args, kwargs) in self._untraceable:
            return self._function(*args, **kwargs)

        def uncompiled() -> Any:
            return self._function(*args, **kwargs)

        try:
            call = Call.trace(self._stock, args, kwargs)
        except VariableCreationError:
            raise
        except Exception as error:
            reason = f"TensorFlow cannot trace it: {shortened(str(error))}"
        else:
            return self._run(call, uncompiled)
        # First, so that a mistake in the function or its arguments gives its own error.
        result = uncompiled()
        self._untraceable.add(signature_of(args, kwargs))
        self._warn(_Fallback.UNCOMPILED, reason)
        return result

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """The plan for these arguments in words, with its XLA flags. It runs nothing."""
        try:
            lowered = self._lower(Call.trace(self._stock, args, kwargs))
            return Planner(lowered, self._request).explain()
        except Unsupported as reason:
            return explain_fallback(self._name, str(reason))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """As with `tf.function`, each instance has its own traces, and may create variables."""
        if instance is None:
            return self
        bound = object.__new__(Jitted)
        vars(bound).update(vars(self))
        bound._function = types.MethodType(self._function, instance)
        # Keras reads the signature of `call`.
        functools.update_wrapper(bound, bound._function, updated=())
        bound._stock = self._stock.__get__(instance, owner)
        return bound

    def _run(self, call: Call, uncompiled: Callable[[], Any]) -> Any:
        ways = self._ways.setdefault(call.concrete, {})
        way = ways.get(call.shapes)
        if way is _Fallback.UNCOMPILED:
            return uncompiled()
        # Our op has no gradient.
        if way is _Fallback.STOCK or is_switched_off() or record.could_possibly_record():
            return self._fall_back(call, uncompiled)
        if isinstance(way, Executable):
            return call.pack(way.run(call))
        with self._first_call:
            if call.shapes not in ways:
                return self._run_first(call, uncompiled)
        return self._run(call, uncompiled)

    def _run_first(self, call: Call, uncompiled: Callable[[], Any]) -> Any:
        try:
            executable = self._plan(call)
        # No fault of ours may stop a function that TensorFlow can run.
        except Exception as error:
            return self._give_up(call, uncompiled, reason_of(error))
        if executable is None:
            return self._give_up(call, uncompiled, "")
        try:
            if self._request.validate:
                result, fault = run_validated(call, executable)
            else:
                result, fault = call.pack(executable.run(call)), ""
        except Unsupported as reason:
            return self._give_up(call, uncompiled, str(reason))
        self._ways[call.concrete][call.shapes] = _Fallback.STOCK if fault else executable
        self._warn(_Fallback.STOCK, fault)
        return result

    def _plan(self, call: Call) -> Executable | None:
        """None for the empty plan, which TensorFlow runs itself."""
        lowered = self._lower(call)
        rewritten = Planner(lowered, self._request).plan()
        return Executable(call, lowered, rewritten) if rewritten.plan else None

    def _lower(self, call: Call) -> Lowered:
        if is_switched_off():
            raise Unsupported(f"{SWITCH} is set")
        if any(device.device_type != "CPU" for device in tf.config.get_visible_devices()):
            raise Unsupported("TensorFlow has an accelerator, and only the CPU is optimised")
        return Lowered(self._name, call, may_draw_apart=self._request.objective == "runtime")

    def _give_up(self, call: Call, uncompiled: Callable[[], Any], reason: str) -> Any:
        result = self._fall_back(call, uncompiled, reason)
        if self._ways[call.concrete].setdefault(call.shapes, _Fallback.STOCK) is _Fallback.STOCK:
            self._warn(_Fallback.STOCK, reason)
        return result

    def _fall_back(self, call: Call, uncompiled: Callable[[], Any], reason: str = "") -> Any:
        try:
            return call.run()
        except _REFUSALS as error:
            reason = reason or f"XLA cannot compile it: {shortened(error.message)}"
        result = uncompiled()
        self._ways[call.concrete][call.shapes] = _Fallback.UNCOMPILED
        self._warn(_Fallback.UNCOMPILED, reason)
        return result

    def _warn(self, way: _Fallback, reason: str) -> None:
        if reason and not is_switched_off():
            message = f"{self._name} {way.value}, because {reason}"
            warn_once(message, topic=message)


def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    objective: str = "runtime",
    policy: str | os.PathLike[str] | None = None,
    tune: float | None = None,
    validate: bool = False,
) -> Any:
    """`tf.function(function, jit_compile=True)`, with a plan for the CPU.

        fast = xla_ml.tensorflow.jit(model)
        fast(x, training=False)

    Args:
        function: A `tf.function`, a Keras model or a plain function. Without it, this returns a
            decorator.
        objective: "runtime", "memory" or "size": which shipped policy decides.
        policy: The folder of a policy of your own, to decide instead.
        tune: Seconds to search for a better plan, on the arguments of each new shape's first call.
        validate: On each signature's first call, also run `tf.function(jit_compile=True)`. If the
            outputs or the variables differ, use that from then on, with a warning.

    Under a gradient tape or another `tf.function` it is just `tf.function(jit_compile=True)`. So is
    a function that cannot be optimised, with one `FallbackWarning`.
    """
    request = Request() if is_switched_off() else Request.checked(objective, policy, tune, validate)
    if function is None:
        return functools.partial(Jitted, request=request)
    return Jitted(function, request)
