"""Writes the tables that the loader reads, for a library that exports less than it did."""

import struct

import numpy as np
from elf import (
    ABSOLUTE,
    DYNAMIC,
    GLOB_DAT,
    JUMP_SLOT,
    RELATIVE,
    RELOCATION,
    SYMBOL,
    Elf,
    string_at,
)

_NEEDED, _HASH, _SONAME = 1, 4, 14
_STRINGS_SIZE, _RELOCATIONS_SIZE, _INITIALISERS_SIZE = 10, 8, 27
_RELATIVE_COUNT = 0x6FFFFFF9
# The run path, and all that is for binding functions lazily.
_DROPPED = [2, 3, 20, 23, 29]
# Each table, with the tag that gives its address.
TABLES = {
    ".dynsym": 6,
    ".gnu.version": 0x6FFFFFF0,
    ".gnu.version_d": 0x6FFFFFFC,
    ".gnu.version_r": 0x6FFFFFFE,
    ".gnu.hash": 0x6FFFFEF5,
    ".rela.dyn": 7,
    ".dynstr": 5,
}
_SYSV_HASH_SECTION = 5


def relink(library: Elf, relocations: np.ndarray, is_shared: np.ndarray, start: int) -> int:
    """Puts new tables at `start`, and returns where they end.

    Of the symbols that it defines, only those with `is_shared` stay. Its own uses of the others are
    bound now, so the loader has less to look up.
    """
    symbols, old_strings = library.table(".dynsym", SYMBOL), library.table(".dynstr").tobytes()
    strings = bytearray(1)

    def moved(offset: int) -> int:
        strings.extend(name := string_at(old_strings, offset) + b"\0")
        return len(strings) - len(name)

    relocations = _bound(relocations, symbols, ~is_shared & (symbols["section"] > 0))
    numbers = np.union1d([0, *np.flatnonzero(is_shared)], relocations["symbol"])
    relocations["symbol"] = np.searchsorted(numbers, relocations["symbol"])
    kept = symbols[numbers]
    hashes = _hash_table([string_at(old_strings, offset) for offset in kept["name"]])
    kept["name"][1:] = [moved(offset) for offset in kept["name"][1:]]
    for section, fields in _VERSION_NAMES.items():
        words = library.table(section, "<u4")
        for index in fields(words):
            words[index] = moved(words[index])
    dynamic = library.table(".dynamic", DYNAMIC)
    entries = [
        (tag, moved(value) if tag in (_NEEDED, _SONAME) else value)
        for tag, value in dynamic.tolist()
        if tag not in _DROPPED
    ]
    contents = {
        ".dynsym": kept.tobytes(),
        ".gnu.version": library.table(".gnu.version", "<u2")[numbers].tobytes(),
        **{section: library.table(section).tobytes() for section in _VERSION_NAMES},
        ".gnu.hash": hashes,
        ".rela.dyn": relocations.tobytes(),
        ".dynstr": bytes(strings),
    }
    values = {
        _STRINGS_SIZE: len(strings),
        _RELOCATIONS_SIZE: relocations.nbytes,
        _RELATIVE_COUNT: (relocations["type"] == RELATIVE).sum(),
        _INITIALISERS_SIZE: library.sections[".init_array"]["size"],
    }
    for section, tag in TABLES.items():
        header = library.sections[section]
        header["address"] = header["offset"] = values[tag] = start
        header["size"] = len(contents[section])
        library.table(section)[:] = np.frombuffer(contents[section], np.uint8)
        start += -(-len(contents[section]) // 8) * 8
    library.sections[".gnu.hash"]["type"] = _SYSV_HASH_SECTION
    dynamic[:] = 0
    dynamic[: len(entries)] = [
        (_HASH if tag == TABLES[".gnu.hash"] else tag, values.get(tag, value))
        for tag, value in entries
    ]
    return start


def _bound(relocations: np.ndarray, symbols: np.ndarray, is_private: np.ndarray) -> np.ndarray:
    """With those that need no symbol first, as the loader expects."""
    bound = relocations.astype(RELOCATION)
    bound["type"][bound["type"] == JUMP_SLOT] = GLOB_DAT
    is_known = is_private[bound["symbol"]] & np.isin(bound["type"], (ABSOLUTE, GLOB_DAT))
    bound["addend"][is_known] += symbols["address"][bound["symbol"][is_known]]
    bound["type"][is_known], bound["symbol"][is_known] = RELATIVE, 0
    return bound[np.lexsort((bound["address"], bound["type"] != RELATIVE))]


def _hash_table(names: list[bytes]) -> bytes:
    """In System V's form, which takes the symbols in any order."""
    buckets, chain = [0] * len(names), [0] * len(names)
    for number, name in enumerate(names):
        code = 0
        for byte in name:
            code = code * 16 + byte
            code = (code ^ (code >> 24 & 0xF0)) & 0x0FFFFFFF
        bucket = code % len(buckets)
        chain[number], buckets[bucket] = buckets[bucket], number
    return struct.pack(f"<{2 + 2 * len(names)}I", len(buckets), len(chain), *buckets, *chain)


def _linked(words: np.ndarray, first: int, link: int) -> list[int]:
    """The records of a list, each of which has the distance to the next in its word `link`."""
    step = int(words[first + link]) // 4
    return [first, *_linked(words, first + step, link)] if step else [first]


def _names_of_defined(words: np.ndarray) -> list[int]:
    return [at + int(words[at + 3]) // 4 for at in _linked(words, 0, 4)]


def _names_of_needed(words: np.ndarray) -> list[int]:
    files = _linked(words, 0, 3)
    versions = [at for file in files for at in _linked(words, file + int(words[file + 2]) // 4, 3)]
    return [at + 1 for at in files] + [at + 2 for at in versions]


# For each table of symbol versions: which of its words are offsets of strings.
_VERSION_NAMES = {".gnu.version_d": _names_of_defined, ".gnu.version_r": _names_of_needed}
