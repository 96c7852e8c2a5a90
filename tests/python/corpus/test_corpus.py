import json
import os
import subprocess
import sys

import pytest
from helpers import ROOT, SQUARES, loop, opt, pairwise, xla_ml

from xla_ml.corpus.manifest import MANIFEST, Corpus, split_of
from xla_ml.errors import XlaMlError

TRIVIAL = "HloModule t\nENTRY main {\n ROOT x = f32[] parameter(0)\n}\n"


def test_duplicates_and_trivial_and_unreadable_modules_are_left_out(save, tmp_path):
    for name, hlo in {
        "loops/a.hlo": loop(),
        "loops/renamed.HLO": loop().replace("flipped", "mirrored"),
        "loops/b.txt": loop(trips=3),
        "trivial.hlo": TRIVIAL,
        "broken.hlo": "HloModule",
    }.items():
        save(hlo, f"in/{name}")
    done = xla_ml("corpus", "hlo", tmp_path / "in", f"--output_dir={tmp_path}/corpus")
    assert "1 duplicates, 1 trivial and 1 unreadable" in done.stdout
    assert "broken:1:" in done.stderr
    manifest = json.loads((tmp_path / "corpus" / MANIFEST).read_text())
    assert (manifest["modules"], manifest["has_thinlto"]) == (["loops/a", "loops/b"], False)


def test_combining_keeps_each_family_in_one_split(save, tmp_path):
    for corpus, split, hlo in (("a", "test", loop()), ("b", "train", pairwise())):
        flags = ["--family=shared", f"--split={split}", f"--output_dir={tmp_path / corpus}"]
        xla_ml("corpus", "hlo", save(hlo), *flags)
    script = ROOT / "tools/combine_training_corpus.py"
    corpora = [tmp_path / "a", tmp_path / "b", tmp_path / "a"]
    subprocess.run([sys.executable, script, *corpora, f"--output_dir={tmp_path}/both"], check=True)
    modules = Corpus.open(tmp_path / "both").modules
    assert [module.split for module in modules] == ["test", "test"]
    assert len({module.path for module in modules}) == 2


@pytest.mark.parametrize(
    ("source", "imports"), [("jax", "jax.numpy as xp"), ("tensorflow", "tensorflow as xp")]
)
def test_functions_are_extracted_with_their_constants(save, tmp_path, source, imports):
    script = f"""
import numpy as np, {imports}
def programs():
    table = np.arange(50, dtype=np.float32)
    yield "waves", lambda x: xp.sin(x * table), [xp.ones(50)]
"""
    xla_ml("corpus", source, save(script, "mine.py"), f"--output_dir={tmp_path}/corpus")
    (module,) = Corpus.open(tmp_path / "corpus").modules
    text = opt(module.path, "--policy=default", "--stage=rewritten").stdout
    assert module.family == "waves"
    assert "sine(" in text
    assert "47, 48, 49" in text


def test_a_dump_of_a_real_run_is_extracted(tmp_path):
    program = "import jax\ndef wave(x): return jax.numpy.sin(x) * x\njax.jit(wave)(1.0)"
    flags = f"--xla_dump_to={tmp_path}/dump --xla_dump_hlo_as_proto --xla_dump_hlo_as_text"
    subprocess.run([sys.executable, "-c", program], env={**os.environ, "XLA_FLAGS": flags})
    xla_ml("corpus", "dump", tmp_path / "dump", f"--output_dir={tmp_path}/corpus")
    (module,) = Corpus.open(tmp_path / "corpus").modules
    assert (module.family, module.path.suffix) == ("jit_wave", ".pb")
    done = xla_ml("corpus", "dump", tmp_path / "corpus", f"--output_dir={tmp_path}/x", status=1)
    assert "--xla_dump_to" in done.stderr


def test_a_plain_mlgo_manifest_from_windows_opens(save, tmp_path):
    save(SQUARES, "nets/a.hlo")
    save(json.dumps({"modules": ["nets\\a"], "has_thinlto": False}).encode("utf-16"), MANIFEST)
    (module,) = Corpus.open(tmp_path).modules
    assert (module.name, module.family, module.split) == ("nets/a", "nets", split_of("nets"))


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("{", "not valid JSON"),
        ({"modules": "a"}, "list of paths"),
        ({"modules": ["gone"]}, "missing"),
        ({"modules": ["../a"]}, "inside the corpus"),
        (
            {"modules": ["f/a"], "module_info": {"f/a": {"arguments_digest": "12"}}},
            "a.arguments is missing",
        ),
        ({"version": 2, "modules": []}, "upgrade"),
        (
            {
                "modules": ["f/a", "f/b"],
                "module_info": {"f/a": {"split": "train"}, "f/b": {"split": "test"}},
            },
            "two splits",
        ),
    ],
)
def test_a_bad_manifest_is_refused(save, tmp_path, manifest, message):
    save(SQUARES, "f/a.hlo")
    save(SQUARES, "f/b.hlo")
    save(manifest if isinstance(manifest, str) else json.dumps(manifest), MANIFEST)
    with pytest.raises(XlaMlError, match=message):
        Corpus.open(tmp_path)
