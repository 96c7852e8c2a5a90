import subprocess
import sys
from collections import Counter

from helpers import ROOT, xla_ml

from xla_ml.corpus.manifest import RANDOM_FAMILY, Corpus, split_of
from xla_ml.corpus.programs import FAMILIES


def test_variants_have_their_own_names_and_the_manual_counts_them():
    manual = (ROOT / "docs/corpus.md").read_text()
    families, modules = Counter(), Counter()
    for family, programs in FAMILIES.items():
        names = [program.variant for program in programs()]
        assert len(names) == len(set(names)) >= 3, family
        families[split_of(family)] += 1
        modules[split_of(family)] += len(names)
    assert RANDOM_FAMILY not in FAMILIES
    for split in families:
        assert f"| {split} | {families[split]} | {modules[split]} |" in manual


def test_choosing_plain_programs_imports_no_other_library():
    script = """
import sys
from xla_ml.corpus.from_jax import builtin_modules
assert len(list(builtin_modules("^(tridiagonal|knapsack)/"))) == 8
assert not {"diffrax", "flax", "keras", "numpyro", "optax", "tensorflow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_library_gives_the_same_module_in_every_run(tmp_path, monkeypatch):
    one_each = "point_net/.*adam|stochastic_populations/paths1_|predictive/.*ordinal|gru/keras"
    command = ["corpus", "builtin", f"--module_filter={one_each}", f"--output_dir={tmp_path}"]
    assert "4 modules added" in xla_ml(*command).stdout
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    assert "left out 4 duplicates" in xla_ml(*command).stdout
    for module in Corpus.open(tmp_path).modules:
        assert b"callback" not in module.path.read_bytes()
