"""The measurement store: an SQLite file, so that nothing is measured twice."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from xla_ml.errors import XlaMlError
from xla_ml.files import check_version

STORE_VERSION = 1

# `target` holds the XLA version, the CPU model and the thread count. `module` and `program` are
# fingerprints: of the input, and of the final module with the settings that act after it.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS plans (
  target TEXT, module TEXT, plan TEXT, record TEXT, PRIMARY KEY (target, module, plan)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS programs (
  target TEXT, module TEXT, program TEXT, record TEXT, PRIMARY KEY (target, module, program)
) WITHOUT ROWID;
PRAGMA user_version = {STORE_VERSION};
"""
_KEY_COLUMN = {"plans": "plan", "programs": "program"}


class Store:
    """JSON records for one target: what each plan builds, and how each program measured."""

    def __init__(self, path: Path, target: str) -> None:
        self._target = target
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(path, timeout=60, isolation_level=None)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            check_version(path, version or STORE_VERSION, STORE_VERSION)
            self._database.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise XlaMlError(f"cannot open the store {path}: {error}; move it away") from None

    def get(self, table: str, module: str, key: str) -> dict[str, Any] | None:
        query = f"SELECT record FROM {table} WHERE target=? AND module=? AND {_KEY_COLUMN[table]}=?"
        row = self._database.execute(query, (self._target, module, key)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, table: str, module: str, key: str, record: dict[str, Any]) -> None:
        self._database.execute(
            f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?)",
            (self._target, module, key, json.dumps(record, separators=(",", ":"))),
        )

    def close(self) -> None:
        self._database.close()
