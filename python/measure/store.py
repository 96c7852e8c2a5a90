"""The measurement store: an SQLite file, so that nothing is measured twice.

Its export is xz-compressed JSON Lines: {"version": 2}, then [table, target, module, key, record]
for each row.
"""

import contextlib
import itertools
import json
import lzma
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from xla_ml.errors import XlaMlError
from xla_ml.files import check_version, replacing

STORE_VERSION = 2

# `module` and `program` are fingerprints: of the input with its arguments, and of the final
# module with the settings that act after it. What a plan builds depends on our rewrites, so in
# `plans` a slash and the compiler's build follow `module`. The first release wrote none.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS plans (
  target TEXT, module TEXT, plan TEXT, record TEXT, PRIMARY KEY (target, module, plan)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS programs (
  target TEXT, module TEXT, program TEXT, record TEXT, PRIMARY KEY (target, module, program)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sites (
  target TEXT, module TEXT, site TEXT, record TEXT, PRIMARY KEY (target, module, site)
) WITHOUT ROWID;
PRAGMA user_version = {STORE_VERSION};
"""
_KEY_COLUMN = {"plans": "plan", "programs": "program", "sites": "site"}

_OF_ANY_BUILD = "target=?1 AND module BETWEEN ?2 AND ?2 || '/~'"

_LOCK_WAIT_SECS = 60
# By SQLite's primary result code.
_REMEDIES = {
    **dict.fromkeys(
        (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL),
        "another process is using it, so wait for that to finish and try again",
    ),
    **dict.fromkeys(
        (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM, sqlite3.SQLITE_CANTOPEN),
        "check that it is a file, and that you may write to it and to its folder",
    ),
    sqlite3.SQLITE_FULL: "make room on its disk",
    # A quota shows as this too.
    sqlite3.SQLITE_IOERR: "check that its disk works, or make room on its disk",
    sqlite3.SQLITE_NOMEM: "free some memory and try again",
    sqlite3.SQLITE_NOTADB: "it is damaged or is not a store, so name another",
}
_IF_DAMAGED = "it is damaged, so name another, or move it away"

Record = dict[str, Any]
# A table, a target, a module, a key, and the record as JSON.
Row = tuple[str, str, str, str, str]


@dataclass(frozen=True)
class Target:
    xla_version: str
    cpu: str
    threads: int

    def __str__(self) -> str:
        return f"{self.xla_version}|{self.cpu}|{self.threads}"

    @classmethod
    def parse(cls, text: str) -> "Target":
        version, *cpu, threads = text.split("|")
        return cls(version, "|".join(cpu), int(threads))


class Store:
    """What each plan builds, and how each program measured.

    Each record is committed as it comes, and any number of processes can share the file. With no
    path, the store lives in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(
                path or ":memory:", timeout=_LOCK_WAIT_SECS, isolation_level=None
            )
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from None
        [(version,)] = self._query("PRAGMA user_version")
        check_version(path or Path(), version or STORE_VERSION, STORE_VERSION)
        # Version 1 lacks only the table of sites.
        if version < STORE_VERSION:
            with self._transaction():
                for statement in _SCHEMA.split(";"):
                    self._query(statement)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def get(self, table: str, target: Target, module: str, key: str) -> Record | None:
        query = f"SELECT record FROM {table} WHERE target=? AND module=? AND {_KEY_COLUMN[table]}=?"
        rows = self._query(query, str(target), module, key)
        return self._record(rows[0][0]) if rows else None

    def all(self, table: str, target: Target, module: str) -> dict[str, Record]:
        query = f"SELECT {_KEY_COLUMN[table]}, record FROM {table} WHERE target=? AND module=?"
        return {key: self._record(text) for key, text in self._query(query, str(target), module)}

    def everything(self, table: str) -> Iterator[tuple[str, str, str, Record]]:
        """Each target, module, key and record, in order."""
        for target, module, key, text in self._query(f"SELECT * FROM {table} ORDER BY 1, 2, 3"):
            yield target, module, key, self._record(text)

    def plans_of_any_build(self, target: Target, module: str) -> list[tuple[str, Record]]:
        query = f"SELECT plan, record FROM plans WHERE {_OF_ANY_BUILD}"
        return [
            (plan, self._record(text)) for plan, text in self._query(query, str(target), module)
        ]

    def put(self, table: str, target: Target, module: str, key: str, record: Record) -> None:
        """The first record stays, so that every process sees the same one."""
        self._insert(table, str(target), module, key, record)

    def rows(self, targets: Iterable[Target], module: str) -> list[Row]:
        return [
            (table, str(target), module_key, key, record)
            for target, table in itertools.product(targets, _KEY_COLUMN)
            for _, module_key, key, record in self._query(
                f"SELECT * FROM {table} WHERE {_OF_ANY_BUILD}", str(target), module
            )
        ]

    def add(self, rows: Iterable[Row]) -> None:
        """Takes another store's `rows`: all of them, or none."""
        with self._transaction():
            for table, target, module, key, record in rows:
                self._insert(table, target, module, key, self._record(record))

    def targets(self) -> Counter[Target]:
        """How many programs were measured on each."""
        rows = self._query("SELECT target, COUNT(*) FROM programs GROUP BY target")
        try:
            return Counter({Target.parse(target): count for target, count in rows})
        except (ValueError, TypeError, AttributeError):
            raise self._unusable(ValueError("a key is damaged")) from None

    def export(self, path: Path) -> None:
        with replacing(path) as draft, lzma.open(draft, "wt") as lines:
            print(json.dumps({"version": STORE_VERSION}), file=lines)
            for table in _KEY_COLUMN:
                for row in self.everything(table):
                    print(_dumps([table, *row]), file=lines)

    def merge(self, path: Path) -> None:
        """Adds an export's records: all of them, or none if it is damaged."""
        try:
            with lzma.open(path, "rt") as lines, self._transaction():
                check_version(path, json.loads(next(lines))["version"], STORE_VERSION)
                for table, target, module, key, record in map(json.loads, lines):
                    if table not in _KEY_COLUMN or not isinstance(record, dict):
                        raise ValueError("it has a row of an unknown kind")
                    self._insert(table, str(Target.parse(target)), module, key, record)
        except (
            lzma.LZMAError,
            EOFError,
            StopIteration,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as error:
            raise XlaMlError(
                f"{path} is not a whole export of measurements ({error}); export it again with "
                "`xla-ml export --measurements`"
            ) from None

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        self._query("BEGIN IMMEDIATE")
        try:
            yield
            self._query("COMMIT")
        finally:
            self._database.rollback()

    def _record(self, text: str) -> Record:
        try:
            if isinstance(record := json.loads(text), dict):
                return record
        except (ValueError, TypeError):
            pass
        raise self._unusable(ValueError("a record is damaged"))

    def _insert(self, table: str, target: str, module: str, key: str, record: Record) -> None:
        query = f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?)"
        self._query(query, target, module, key, _dumps(record))

    def _query(self, query: str, *values: str) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> XlaMlError:
        return XlaMlError(f"cannot use the store {self._path}: {error}; {remedy_for(error)}")


def remedy_for(error: BaseException | None) -> str:
    """What to do about an SQLite file that gave `error`."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return _IF_DAMAGED if code == sqlite3.SQLITE_CORRUPT else _REMEDIES.get(code, "name another")


def _dumps(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
