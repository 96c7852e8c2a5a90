"""`jit`, and the function that it returns."""

import contextvars
import functools
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record

from xla_ml.compiler.binaries import TENSORFLOW_OPS, find_binary, find_tensorflow
from xla_ml.compiler.worker import Rewritten
from xla_ml.planning.explanation import Explanation, explain_fallback
from xla_ml.planning.fallback import SWITCH, Unsupported, is_switched_off, reason_of, warn_once
from xla_ml.planning.planner import Planner
from xla_ml.planning.request import Request
from xla_ml.tensorflow.lowering import Lowered

# How the op's errors begin if they come before anything has run.
_NOT_COMPILED = "XlaMlRun cannot compile"

# The real arguments of the call that is being traced.
_call: contextvars.ContextVar[Any] = contextvars.ContextVar("call")


class Jitted:
    """What `jit` returns. It compiles once for each signature, as `tf.function` does."""

    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        self._function, self._request = function, request
        self._name = getattr(function, "__name__", None) or type(function).__name__
        self._has_failed = False
        self._ours = tf.function(self._trace, autograph=False)
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Our op has no gradient, and an outer function may go to XLA itself.
        is_nested = not tf.executing_eagerly() or record.could_possibly_record()
        if is_nested or self._has_failed or is_switched_off() or tf.config.functions_run_eagerly():
            return self._function(*args, **kwargs)
        token = _call.set((args, kwargs))
        try:
            if results := self._ours(*args, **kwargs):
                return results[0]
        except tf.errors.OpError as error:
            if _NOT_COMPILED not in error.message:
                raise
            self._has_failed = True
            self._warn(
                Unsupported(error.message[error.message.index(_NOT_COMPILED) :].split("\n")[0])
            )
        finally:
            _call.reset(token)
        return self._function(*args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """The plan for these arguments in words, with its XLA flags. It runs nothing."""
        try:
            return Planner(self._lower(args, kwargs), self._request).explain()
        except Unsupported as reason:
            return explain_fallback(self._name, str(reason))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def _lower(self, args: Any, kwargs: Any) -> Lowered:
        if is_switched_off():
            raise Unsupported(f"{SWITCH} is set")
        if any(device.device_type != "CPU" for device in tf.config.get_visible_devices()):
            raise Unsupported("TensorFlow has an accelerator, and only the CPU is optimised")
        return Lowered(self._name, self._function, args, kwargs)

    def _trace(self, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Holds the function's result, or nothing for a signature that has to run as it is."""
        try:
            with tf.init_scope():
                run = _ops().xla_ml_run
                lowered = self._lower(*_call.get())
                rewritten = Planner(lowered, self._request).plan()
        # No fault of ours may stop a function that TensorFlow can run. Its own faults recur there.
        except Exception as error:
            self._warn(error)
            return []
        return [_call_op(run, lowered, rewritten, tf.nest.flatten((args, kwargs)))]

    def _warn(self, error: Exception) -> None:
        message = f"{self._name} runs as it is, because {reason_of(error)}"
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
        validate: Compare the plan's outputs with stock XLA's on those arguments, and use stock
            XLA, with a warning, if they differ.

    Under a gradient tape or another `tf.function` it is just `function`. So is one that cannot be
    optimised, with one `FallbackWarning`.
    """
    request = Request() if is_switched_off() else Request.checked(objective, policy, tune, validate)
    if function is None:
        return functools.partial(Jitted, request=request)
    return Jitted(function, request)


@functools.cache
def _ops() -> Any:
    find_tensorflow()
    return tf.load_op_library(str(find_binary(TENSORFLOW_OPS)))


def _call_op(run: Any, lowered: Lowered, rewritten: Rewritten, leaves: list[Any]) -> Any:
    inputs = [*(leaves[place] for place in lowered.places), *lowered.captured]
    with tf.device("/CPU:0"):
        results = run(
            [*map(tf.convert_to_tensor, inputs)],
            module=rewritten.module or lowered.hlo(),
            compile_options=rewritten.compile_options,
            result_types=[spec.dtype for spec in lowered.results],
            shapes=[spec.shape for spec in lowered.results],
        )
    for number, variable in lowered.assigned.items():
        variable.assign(results[number])
    outputs = (results[i] for i in range(len(lowered.results)) if i not in lowered.assigned)
    return tf.nest.map_structure(
        lambda leaf: None if leaf is None else next(outputs), lowered.structure
    )
