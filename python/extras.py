"""Names the extra that a missing package belongs to."""

import contextlib
import importlib.util
from collections.abc import Iterator

from xla_ml.errors import XlaMlError

_PACKAGES = {
    "jax": ("jax", "jaxlib"),
    "tensorflow": ("tensorflow",),
    "env": ("grpc", "gymnasium"),
    "ray": ("ray",),
    "plots": ("matplotlib",),
    "corpus": ("diffrax", "flax", "numpyro", "optax"),
    "train": (
        "gin",
        "optuna",
        "shap",
        "tensorboard",
        "tensorflow_probability",
        "tf_agents",
        "tf_keras",
        "z3",
    ),
}


class MissingExtra(XlaMlError, ModuleNotFoundError):
    """A part of xla-ml needs packages that the base install leaves out."""


def how_to_install(extra: str) -> str:
    return f"from the extra xla-ml[{extra}]; install xla-ml again with [{extra}] after its name"


@contextlib.contextmanager
def naming_extras(user: str) -> Iterator[None]:
    """`user` is what needs the packages that are imported inside."""
    try:
        yield
    except MissingExtra:
        raise
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = next((extra for extra, names in _PACKAGES.items() if package in names), None)
        if extra is None:
            raise
        raise MissingExtra(f"{user} needs {package}, {how_to_install(extra)}") from None


def require(package: str, user: str) -> None:
    """For a package that is imported later, or in another process."""
    with naming_extras(user):
        if importlib.util.find_spec(package) is None:
            raise ModuleNotFoundError(name=package)
