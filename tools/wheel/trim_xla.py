"""trim_xla.py LIBRARY OUTPUT PROGRAM...: copies TensorFlow's XLA, less what the programs never use.

TensorFlow's wheel has XLA only as one large shared library. Nothing in it can move, so unused code
is overwritten with traps, which compress to nothing, and long runs of those are left out of the
file. If that were ever wrong, the compiler would crash, and so fall back: no data is changed.
"""

import re
import sys
from pathlib import Path

import numpy as np
from elf import LOAD, RELOCATION, SECTION, SEGMENT, SYMBOL, Elf
from linking import TABLES, relink
from reachability import Pointers, containing, unused_parts

_TRAP = 0xCC
# The unit of what is left out. Each gap costs the loader a mapping.
_BLOCK = 1 << 17
_MOST_SEGMENTS = 512
# Of the initialisers, which are named after their files, those that register GPU back ends.
_GPU_INITIALISER = re.compile(
    rb"__cuda_module_ctor|_GLOBAL__sub_I_.*(cuda|cudnn|nccl|nvptx)(?!.*pb)"
)


def trim(library: Elf, wanted: set[bytes]) -> list[np.ndarray]:
    """Returns the pieces of the new file."""
    symbols = library.table(".dynsym", SYMBOL)
    is_shared = np.array([name in wanted for name in library.dynamic_names()])
    is_shared &= symbols["section"] > 0
    tables = [library.table(name, RELOCATION) for name in (".rela.dyn", ".rela.plt")]
    relocations = _without_gpu_initialisers(library, np.concatenate(tables))
    targets = symbols["address"][relocations["symbol"]] + relocations["addend"]
    pointers = Pointers(relocations["address"], targets)
    unused = unused_parts(library, pointers, symbols["address"][is_shared])
    relocations = relocations[containing(unused, relocations["address"]) == len(unused)]

    # By offset in the file.
    is_gone = np.zeros(len(library.bytes), bool)
    code, gpu, old = (library.sections[name] for name in (".text", ".nv_fatbin", ".rela.plt"))
    shift = code["offset"] - code["address"]
    for start, end, _, _ in unused[unused["is_code"]].tolist():
        is_gone[start + shift : end + shift] = True
    is_gone[gpu["offset"] :][: gpu["size"]] = True
    headers_end = 64 + _MOST_SEGMENTS * SEGMENT.itemsize
    is_gone[relink(library, relocations, is_shared, headers_end) : old["offset"] + old["size"]] = 1
    library.bytes[is_gone] = _TRAP
    _forget_unwinding(library, unused["start"])
    return _without_gaps(library, is_gone)


def _without_gpu_initialisers(library: Elf, relocations: np.ndarray) -> np.ndarray:
    start, end = library.span(".init_array")
    is_listed = (relocations["address"] >= start) & (relocations["address"] < end)
    listed = np.sort(relocations[is_listed], order="address")
    functions = library.table(".symtab", SYMBOL)
    functions = functions[np.isin(functions["address"], listed["addend"])]
    is_gpus = [bool(_GPU_INITIALISER.match(name)) for name in library.names(functions, ".strtab")]
    listed = listed[~np.isin(listed["addend"], functions["address"][is_gpus])]
    listed["address"] = start + 8 * np.arange(len(listed))
    library.sections[".init_array"]["size"] = 8 * len(listed)
    return np.concatenate([relocations[~is_listed], listed])


def _forget_unwinding(library: Elf, functions: np.ndarray) -> None:
    """An exception finds a function's record through the index, so the others may be blank."""
    (base, _), header = library.span(".eh_frame_hdr"), library.table(".eh_frame_hdr", "<i4")
    index, words = header[3:].reshape(-1, 2), library.table(".eh_frame", "<u4")
    is_unused = np.isin(index[:, 0] + base, functions)
    for at in ((index[is_unused, 1] + base - library.span(".eh_frame")[0]) // 4).tolist():
        words[at : at + 1 + int(words[at]) // 4] = 0
    kept = index[~is_unused]
    index[:] = 0
    index[: len(kept)], header[2] = kept, len(kept)


def _without_gaps(library: Elf, is_gone: np.ndarray) -> list[np.ndarray]:
    whole_blocks = is_gone[: len(is_gone) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    # Padding lies between functions.
    is_trap = library.bytes[: whole_blocks.size].reshape(-1, _BLOCK) == _TRAP
    is_kept = ~(is_trap.all(1) & whole_blocks.any(1))
    loads = library.segments[library.segments["type"] == LOAD]
    end = int((loads["offset"] + loads["size"]).max())
    is_kept = is_kept[: end // _BLOCK + 1]
    runs = np.flatnonzero(np.diff(is_kept, prepend=False, append=False)).reshape(-1, 2) * _BLOCK
    runs[-1, 1] = -(-end // 8) * 8

    def new_offsets(offsets: np.ndarray) -> np.ndarray:
        return offsets - np.cumsum(~is_kept)[offsets // _BLOCK] * _BLOCK

    segments = np.concatenate(
        [_pieces_of(s, runs) if s["type"] == LOAD else [s] for s in library.segments]
    )
    assert len(segments) <= _MOST_SEGMENTS
    segments["offset"] = new_offsets(segments["offset"])
    # The first describes this table itself.
    segments["size"][0] = segments["size_in_memory"][0] = segments.nbytes
    library.bytes[64:][: segments.nbytes] = segments.view(np.uint8)

    # Only tools such as auditwheel read sections. The first ones keep their numbers.
    names = library.table(".shstrtab")
    listed = ["", *(name for name in library.sections if name in TABLES), ".dynamic", ".shstrtab"]
    sections = np.array([library.sections[name] for name in listed], SECTION)
    sections["offset"][:-1] = new_offsets(sections["offset"][:-1])
    size = int((runs[:, 1] - runs[:, 0]).sum())
    sections["offset"][-1] = size + sections.nbytes
    header = library.header
    header["segments"], header["sections_at"] = len(segments), size
    header["sections"], header["names_section"] = len(sections), len(sections) - 1
    return [*(library.bytes[start:stop] for start, stop in runs), sections, names]


def _pieces_of(segment: np.void, runs: np.ndarray) -> np.ndarray:
    inside = runs.clip(segment["offset"], segment["offset"] + segment["size"])
    inside = inside[inside[:, 0] < inside[:, 1]]
    pieces = np.array([segment] * len(inside), SEGMENT)
    pieces["address"] = pieces["physical"] = segment["address"] + inside[:, 0] - segment["offset"]
    pieces["offset"] = inside[:, 0]
    pieces["size"] = pieces["size_in_memory"] = inside[:, 1] - inside[:, 0]
    pieces["size_in_memory"][-1] += segment["size_in_memory"] - segment["size"]
    return pieces


def main() -> None:
    library, output, *programs = map(Path, sys.argv[1:])
    # Those that a program defines too must stay, or each would have its own statics.
    wanted = {name for program in programs for name in Elf(program).dynamic_names()}
    with output.open("wb") as file:
        file.writelines(piece.data for piece in trim(Elf(library), wanted))


if __name__ == "__main__":
    main()
