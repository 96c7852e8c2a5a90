"""Finds the parts of a library that can never be used, much as a linker's --gc-sections does.

A part is a function, a stub or slot through which one is called, or a virtual table. All other data
counts as used, and so does whatever it points to. Code is not decoded: any four bytes that could be
the offset of a call, a jump or an operand count as one, which can only keep too much.
"""

from dataclasses import dataclass

import numpy as np
from elf import FUNCTION, SYMBOL, Elf

_STUB_BYTES, _SLOT_BYTES = 16, 8
_LEA = 0x8D
PART = np.dtype([("start", "i8"), ("end", "i8"), ("is_code", "?"), ("may_go", "?")])


@dataclass(frozen=True)
class Pointers:
    """What the loader writes: the address of each pointer, and the one that it holds."""

    places: np.ndarray
    targets: np.ndarray


def unused_parts(library: Elf, pointers: Pointers, roots: np.ndarray) -> np.ndarray:
    """`roots` are the addresses that are used from outside."""
    parts = _parts(library)
    # The last stands for everything else, which is used.
    is_used = np.arange(len(parts) + 1) == len(parts)
    is_used[containing(parts, roots)] = True
    sources, ends = _possible_references(library, parts)
    sources = np.append(sources, containing(parts, pointers.places))
    ends = np.append(ends, containing(parts, pointers.targets))
    while (is_followed := is_used[sources]).any():
        is_used[ends[is_followed]] = True
        is_open = ~is_used[ends]
        sources, ends = sources[is_open], ends[is_open]
    return parts[~is_used[:-1] & parts["may_go"]]


def containing(parts: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    """The index of the part that each is in, or else the number of parts."""
    found = np.searchsorted(np.ascontiguousarray(parts["start"]), addresses, "right") - 1
    return np.where((found >= 0) & (addresses < parts["end"][found]), found, len(parts))


def _parts(library: Elf) -> np.ndarray:
    symbols = library.table(".symtab", SYMBOL)
    symbols = symbols[(symbols["size"] > 0) & (symbols["section"] > 0)]
    names = library.names(symbols, ".strtab")
    is_code = symbols["info"] & 15 == FUNCTION
    is_table = np.array([name.startswith(b"_ZTV") for name in names])
    # Assembly may jump into the middle of a function, so only C++ is removed.
    is_cpp = np.array([name.startswith(b"_Z") for name in names])
    ends = symbols["address"] + symbols["size"]
    named = np.rec.fromarrays([symbols["address"], ends, is_code, is_cpp], dtype=PART)
    parts = [named[is_code | is_table]]
    for section, size in (".plt", _STUB_BYTES), (".got", _SLOT_BYTES), (".got.plt", _SLOT_BYTES):
        starts = np.arange(*library.span(section), size)
        # Code may test a slot of .got for null, with an offset that we would misread.
        kinds = [np.full(len(starts), flag) for flag in (section == ".plt", section != ".got")]
        parts.append(np.rec.fromarrays([starts, starts + size, *kinds], dtype=PART))
    everything = np.concatenate(parts)
    return everything[np.unique(everything["start"], return_index=True)[1]]


def _possible_references(library: Elf, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts that they lie in, and those that they would mean."""
    [segment] = library.segments[library.segments["flags"] & 1 == 1]
    code = library.bytes[segment["offset"] :][: segment["size"]]
    byte = np.arange(256)
    is_call_or_jump, is_operand = (byte == 0xE8) | (byte == 0xE9), byte & 0xC7 == 0x05
    precedes = (is_call_or_jump | is_operand)[code[1:-4]]
    precedes |= (code[:-5] == 0x0F) & (code[1:-4] & 0xF0 == 0x80)  # A conditional jump.
    positions = np.flatnonzero(precedes) + 2
    offsets = np.ndarray(len(code) - 3, "<i4", code, strides=(1,))[positions]
    places = positions + segment["address"]
    targets = places + 4 + offsets
    ends = containing(parts, targets)
    found = parts[ends % len(parts)]
    is_jump = ~is_operand[code[positions - 1]]
    takes_address = ~is_jump & (code[positions - 2] == _LEA)
    # A function is used by its start, a slot is read whole, and a table's address is taken.
    is_possible = np.select(
        [found["is_code"], found["end"] - found["start"] == _SLOT_BYTES],
        [
            (targets == found["start"]) & (is_jump | takes_address),
            (targets == found["start"]) & ~is_jump,
        ],
        (targets % _SLOT_BYTES == 0) & takes_address,
    )
    return containing(parts, places[is_possible]), ends[is_possible]
