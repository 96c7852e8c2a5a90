"""Whole applications on public libraries, written as their users write them.

Each file has one library's `APPLICATIONS`. It imports the library only when one is built, so that
listing them needs none. A file is a family of the corpus, and a library lies in one split.
"""

import dataclasses
import importlib
from collections.abc import Iterator

from xla_ml.corpus.program import Recipe

# Fixed before any was measured. Those that the built-in programs use are all in "train".
LIBRARIES = {
    "train": "blackjax diffrax dm_pix dynamax equinox evosax flax flax_generative gpjax jax_cfd "
    "jax_lax jax_md jax_numpy jax_scipy jaxopt jraph lineax numpyro optax optimistix ott rlax",
    "validation": "distrax exponax gymnax interpax jaxlie jaxwt",
    "test": "dynamiqs e3nn flowjax haiku jax_cosmo jaxley mctx mjx quadax tinygp",
}
SPLIT_OF = {name: split for split, names in LIBRARIES.items() for name in names.split()}


def applications_of(library: str) -> Iterator[Recipe]:
    for application in importlib.import_module(f"{__name__}.{library}").APPLICATIONS:
        for recipe in application():
            name = "_".join(filter(None, (application.__name__, recipe.variant)))
            yield dataclasses.replace(recipe, variant=name)
