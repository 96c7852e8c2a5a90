"""Most of their libraries are not in this environment, so only a few are built here."""

import re
import sys
from collections import Counter

from helpers import ROOT, xla_ml

from xla_ml.corpus.applications import SPLIT_OF, applications_of
from xla_ml.corpus.manifest import Corpus
from xla_ml.measure.jax_worker import calls_into_jax


def test_the_manual_counts_them_and_listing_them_needs_no_library():
    modules = Counter(split for name, split in SPLIT_OF.items() for _ in applications_of(name))
    assert "haiku" not in sys.modules
    page = (ROOT / "docs/corpus.md").read_text()
    for split, libraries in Counter(SPLIT_OF.values()).items():
        assert re.search(rf"\| {split} \| {libraries}: .* \| {modules[split]} \|", page)
    files = {path.stem for path in ROOT.glob("python/corpus/applications/[!_]*.py")}
    assert files - {"inputs"} == set(SPLIT_OF)


def test_one_keeps_its_arguments_its_callback_and_its_librarys_split(tmp_path):
    chosen = "--module_filter=^jax_scipy/retrieval"
    xla_ml("corpus", "applications", chosen, f"--output_dir={tmp_path}")
    [module] = Corpus.open(tmp_path).modules
    assert (module.family, module.split) == ("jax_scipy", "train")
    assert module.arguments
    assert calls_into_jax(module)
