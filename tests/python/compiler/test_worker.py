import pytest
from helpers import SQUARES, loop, opt

from xla_ml.compiler.messages import Timer
from xla_ml.compiler.training_log import read_log
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm import Farm


def test_a_hang_costs_only_its_request(save):
    endless = loop().replace("compare(i, n), direction=LT", "compare(i, i), direction=EQ")
    with Worker(timeout_secs=5) as worker:
        with pytest.raises(CompilerError, match="took over 5 s"):
            worker.measure(save(endless), (), Timer())
        assert worker.inspect(save(SQUARES)).instructions == 4


def test_a_pool_keeps_the_order_and_explains_failures(save):
    paths = [save(SQUARES, "a.hlo"), save("", "b.hlo"), save(loop(), "c.hlo")]
    with Farm(2) as pool:
        small, broken, large = pool.map(Worker.inspect, paths)
    assert small.instructions < large.instructions
    assert "b.hlo: it is empty" in str(broken)


def test_fingerprints_ignore_names_but_not_constants(worker, save):
    def fingerprint(hlo):
        return worker.inspect(save(hlo)).fingerprint

    renamed = loop().replace("flipped", "mirrored").replace("HloModule loop", "HloModule other")
    assert fingerprint(loop()) == fingerprint(renamed) != fingerprint(loop(trips=501))


def test_a_log_that_is_cut_short_is_refused(tmp_path):
    log = tmp_path / "log"
    opt("--actions=cse", f"--training_log={log}", "--measure_secs=0.01", hlo=SQUARES)
    whole = log.read_bytes()
    for kept in (0, 100, len(whole) - 300, len(whole) - 19, len(whole) - 2):
        log.write_bytes(whole[:kept])
        with pytest.raises(XlaMlError, match="not a whole training log"):
            read_log(log)
