"""The tables of an x86-64 ELF shared library, as NumPy arrays."""

from pathlib import Path

import numpy as np


def _record(fields: str) -> np.dtype:
    return np.dtype([tuple(field.split(":")) for field in fields.split()])


HEADER = _record(
    "start:V32 segments_at:<u8 sections_at:<u8 middle:V8 segments:<u2 "
    "section_size:<u2 sections:<u2 names_section:<u2"
)
SEGMENT = _record(
    "type:<u4 flags:<u4 offset:<i8 address:<i8 physical:<i8 size:<i8 size_in_memory:<i8 align:<i8"
)
SECTION = _record(
    "name:<u4 type:<u4 flags:<u8 address:<i8 offset:<i8 size:<i8 link:<u4 info:<u4 align:<i8 "
    "entry_size:<i8"
)
SYMBOL = _record("name:<u4 info:u1 other:u1 section:<u2 address:<i8 size:<i8")
RELOCATION = _record("address:<i8 type:<u4 symbol:<u4 addend:<i8")
DYNAMIC = _record("tag:<i8 value:<i8")

LOAD = 1
FUNCTION = 2
ABSOLUTE, GLOB_DAT, JUMP_SLOT, RELATIVE = 1, 6, 7, 8


class Elf:
    def __init__(self, path: Path) -> None:
        self.bytes = np.fromfile(path, np.uint8)
        [header] = self.header = self._array(HEADER, 0, 1)
        self.segments = self._array(SEGMENT, header["segments_at"], header["segments"])
        sections = self._array(SECTION, header["sections_at"], header["sections"])
        at = sections[header["names_section"]]
        names = self.bytes[at["offset"] :][: at["size"]].tobytes()
        self.sections = {string_at(names, each["name"]).decode(): each for each in sections}

    def table(self, section: str, dtype: np.dtype | str = "u1") -> np.ndarray:
        """A view, through which it can be changed."""
        found = self.sections[section]
        return self.bytes[found["offset"] :][: found["size"]].view(dtype)

    def span(self, section: str) -> tuple[int, int]:
        """Its addresses."""
        found = self.sections[section]
        return int(found["address"]), int(found["address"] + found["size"])

    def names(self, symbols: np.ndarray, section: str) -> list[bytes]:
        strings = self.table(section).tobytes()
        return [string_at(strings, offset) for offset in symbols["name"].tolist()]

    def dynamic_names(self) -> list[bytes]:
        return self.names(self.table(".dynsym", SYMBOL), ".dynstr")

    def _array(self, dtype: np.dtype, offset: int, count: int) -> np.ndarray:
        return self.bytes[offset:][: int(count) * dtype.itemsize].view(dtype)


def string_at(strings: bytes, offset: int) -> bytes:
    return strings[offset : strings.index(0, offset)]
