"""A module's real arguments: the folder `NAME.arguments` beside its file.

`N.npy` holds the entry computation's array number N (parameters in order, tuples flattened), in C
order with the exact type and shape. A type that NumPy lacks, such as bf16, is stored as raw bytes
of its width (`|V2`). Arrays without a file are generated when the module runs.
"""

import hashlib
import re
import shutil
import tokenize
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from xla_ml.errors import XlaMlError
from xla_ml.files import replacing

Arguments = Mapping[int, np.ndarray]

_USER_DEFINED_TYPE = 2


def folder_of(module: Path) -> Path:
    return module.with_suffix(".arguments")


def read_arguments(module: Path) -> Arguments:
    """The arrays beside the module's file, if it has any."""
    return read_folder(folder_of(module))


def read_folder(folder: Path) -> Arguments:
    arrays = {}
    # A Mac leaves a hidden "._0.npy" beside each file that it copies.
    for path in sorted(folder.glob("[!.]*.[nN][pP][yY]")):
        if not re.fullmatch("0|[1-9][0-9]*", path.stem):
            raise XlaMlError(f"{path} must be named after an argument's number, such as 0.npy")
        try:
            with path.open("rb") as file:
                arrays[int(path.stem)] = np.lib.format.read_array(file)
        except (ValueError, SyntaxError, TypeError, MemoryError, tokenize.TokenError) as error:
            raise XlaMlError(f"{path} is not an array from numpy.save: {error}") from None
    return arrays


def write_arguments(module: Path, arguments: Arguments) -> Path | None:
    """Replaces whatever arguments the module had. Returns their folder, if there are any."""
    folder = folder_of(module)
    if not arguments:
        shutil.rmtree(folder, ignore_errors=True)
        return None
    with replacing(folder) as draft:
        draft.mkdir()
        for number, array in arguments.items():
            np.save(draft / f"{number}.npy", stored_form(array), allow_pickle=False)
    return folder


def digest_of(arguments: Arguments) -> str:
    """Covers the numbers, types, shapes and values. It is empty if there are no arguments."""
    digest = hashlib.sha256()
    for number in sorted(arguments):
        array = stored_form(arguments[number])
        digest.update(f"{number} {array.dtype.str} {array.shape}\n".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:32] if arguments else ""


def stored_form(array: np.ndarray) -> np.ndarray:
    if array.dtype.isbuiltin == _USER_DEFINED_TYPE:
        array = array.view(f"V{array.itemsize}")
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")
