"""Imports TensorFlow and tf-agents without their start-up messages."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator

from absl import logging as absl_logging


@contextlib.contextmanager
def stderr_muted() -> Iterator[None]:
    """For messages that the C++ libraries write whatever the log level."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as null, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            os.dup2(null.fileno(), 2)
            yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)


def import_tensorflow(legacy_keras: bool) -> None:
    """tf-agents needs `legacy_keras`, which must be chosen before TensorFlow is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if legacy_keras:
        os.environ["TF_USE_LEGACY_KERAS"] = "1"
    with stderr_muted():
        import tensorflow as tf

        tf.config.list_physical_devices()
        if legacy_keras:
            import tf_agents  # noqa: F401
    # TensorFlow warns about tf-agents' own code, and about saving the distributions it uses.
    warnings.filterwarnings("ignore", '"is( not)?" with a literal', SyntaxWarning)
    warnings.filterwarnings("ignore", "Encoding a StructuredValue")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    absl_logging.set_verbosity(absl_logging.ERROR)
