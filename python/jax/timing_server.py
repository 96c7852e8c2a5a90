"""The process in which `JaxWorker` builds and times candidates: python -m this PARENT_PID."""

import functools
import sys
from pathlib import Path
from typing import Any

import jax

from xla_ml.compiler.arguments import read_folder
from xla_ml.compiler.codec import decode
from xla_ml.compiler.messages import Measurement
from xla_ml.compiler.process import die_with, serve
from xla_ml.errors import XlaMlError
from xla_ml.jax import internals, self_check
from xla_ml.jax.bench import Bench
from xla_ml.measure.jax_worker import DescribeJax, JaxOptions, MeasureInJax


@functools.lru_cache(maxsize=1)
def _bench(hlo: bytes, options: bytes, precise: bytes, arguments: Path | None) -> Bench:
    return Bench(hlo, options, read_folder(arguments) if arguments else {}, precise)


def _answer(message: dict[str, Any]) -> JaxOptions | Measurement:
    if fault := self_check.version_fault():
        raise XlaMlError(fault)
    if message["op"] == DescribeJax.__name__:
        return JaxOptions(internals.default_options().hex())
    request = decode(MeasureInJax, message)
    stock, options, precise, ours, our_options = (path.read_bytes() for path in request.files)
    bench = _bench(stock, options, precise, request.subject.arguments)
    return bench.measure(ours, our_options, request.timer, request.twin)


def main() -> None:
    die_with(int(sys.argv[1]))
    jax.config.update("jax_platforms", "cpu")
    # Or arrays of 64 bits would be narrowed on their way in.
    jax.config.update("jax_enable_x64", True)
    # Lowering a call to LAPACK is what makes jaxlib load it.
    jax.jit(jax.numpy.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), "float32"))
    serve(_answer)


if __name__ == "__main__":
    main()
