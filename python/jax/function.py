"""`jit`, and the function that it returns."""

import functools
import os
import types
from collections.abc import Callable
from typing import Any, overload

import jax

from xla_ml.jax import compiling, internals, self_check
from xla_ml.runtime.explanation import Explanation, explain_fallback
from xla_ml.runtime.fallback import SWITCH, is_switched_off, warn_once
from xla_ml.runtime.request import Request


class Jitted:
    """What `jit` returns. It has all that a function from `jax.jit` has, and `explain`."""

    def __init__(self, function: Callable[..., Any], request: Request, options: dict[str, Any]):
        self._recipe = function, request, options
        self._stock: Any = jax.jit(function, **options)
        self._ours: Any = self._stock
        self._is_top_level: Callable[[], bool] = bool
        self._fault = f"{SWITCH} is set" if is_switched_off() else compiling.install()
        self._is_prepared = bool(self._fault)
        if self._fault and not is_switched_off():
            self._warn()
        functools.update_wrapper(self, self._stock, updated=())
        self.__wrapped__ = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_prepared:
            self._prepare()
        # Under a transformation, the program that is compiled is the outer one.
        return (self._ours if self._is_top_level() else self._stock)(*args, **kwargs)

    def trace(self, /, *args: Any, **kwargs: Any) -> jax.stages.Traced:
        self._prepare()
        return self._ours.trace(*args, **kwargs)

    def lower(self, /, *args: Any, **kwargs: Any) -> jax.stages.Lowered:
        """Its module is JAX's own. The plan is applied when that is compiled."""
        self._prepare()
        return self._ours.lower(*args, **kwargs)

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._stock.eval_shape(*args, **kwargs)

    def clear_cache(self) -> None:
        self._stock.clear_cache()
        self._ours.clear_cache()

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """The plan for these arguments in words, with its XLA flags. It runs nothing."""
        self._prepare()
        if self._fault:
            return explain_fallback(getattr(self, "__name__", "The function"), self._fault)
        return compiling.explain(self._stock.lower(*args, **kwargs), self._recipe[1])

    def _prepare(self) -> None:
        """Waits for the first use, since a decorator must not start JAX's back ends."""
        if self._is_prepared:
            return
        function, request, options = self._recipe
        self._fault = self_check.trial_fault()
        if not self._fault:
            marked = {**(options.get("compiler_options") or {}), internals.MARKER: str(request)}
            self._is_top_level = internals.top_level_test()
            self._ours = jax.jit(function, **{**options, "compiler_options": marked})
        self._is_prepared = True
        if self._fault:
            self._warn()

    def _warn(self) -> None:
        warn_once(f"using jax.jit, because {self._fault}", topic=self._fault)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_stock":
            raise AttributeError(name)
        return getattr(self._stock, name)

    def __reduce__(self) -> Any:
        return Jitted, self._recipe

    def __repr__(self) -> str:
        return f"<xla_ml.jax.jit of {self.__wrapped__!r}>"


@overload
def jit(fun: Callable[..., Any], /, **options: Any) -> Jitted: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    objective: str = "runtime",
    policy: str | os.PathLike[str] | None = None,
    tune: float | None = None,
    validate: bool = False,
    **options: Any,
) -> Any:
    """`jax.jit`, with a plan for the CPU. Use it on the outermost function.

        fast = xla_ml.jax.jit(f, static_argnums=1)
        fast(x, 3)
        print(fast.explain(x, 3))

    Args:
        fun: The function. Without it, this returns a decorator.
        objective: "runtime", "memory" or "size": which shipped policy decides.
        policy: The folder of a policy of your own, to decide instead.
        tune: Seconds to search for a better plan, on the arguments of each new shape's first call.
        validate: On that call, in every process, compare the outputs with those of `jax.jit`, and
            use stock XLA, with a warning, if they differ.
        **options: As for `jax.jit`.

    A program that cannot be optimised runs as under `jax.jit`, with one `FallbackWarning`.
    XLA_ML_DISABLE=1 does that for every program, silently.
    """
    request = Request() if is_switched_off() else Request.checked(objective, policy, tune, validate)
    if fun is None:
        return functools.partial(Jitted, request=request, options=options)
    return Jitted(fun, request, options)
