"""A cache entry of many small values by key, which any number of processes fill."""

import contextlib
import functools
import sqlite3
import threading
import zlib
from collections.abc import Mapping
from pathlib import Path

from fsl_core.data.io.cache import cached, go_without, keep_within_limit

WAIT_SECONDS = 30
SCHEMA = "CREATE TABLE IF NOT EXISTS cache (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)"


class CacheTable:
    """An SQLite file in the cache. Each value has a checksum, so a damaged one is just missing.

    Args:
        kind: One of the cache's `KINDS`.
        name: A hash of all that the values depend on, besides their keys.
    """

    def __init__(self, kind: str, name: str) -> None:
        # A folder, so that SQLite's journal is pruned with its database.
        self._path = cached(kind, name) / "table.sqlite"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: bytes) -> bytes | None:
        """Look a value up. Any thread may."""
        with self._lock, contextlib.suppress(sqlite3.Error):
            query = "SELECT value, checksum FROM cache WHERE key = ?"
            for value, checksum in self._connect().execute(query, [key]).fetchall():
                if isinstance(value, bytes) and checksum == zlib.crc32(key + value):
                    return value
        return None

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Keep values, or warn that the cache can't take them."""
        rows = [(key, value, zlib.crc32(key + value)) for key, value in values.items()]
        with self._lock:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    self._insert(rows)
                except sqlite3.DatabaseError as error:
                    if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                        raise
                    self.close()
                    self._path.unlink(missing_ok=True)
                    self._insert(rows)
            except (OSError, sqlite3.Error) as error:
                go_without(error if isinstance(error, OSError) else OSError(str(error)))
        _prune_once(self._path)

    def close(self) -> None:
        """Let go of the file."""
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            self._connection = sqlite3.connect(self._path, WAIT_SECONDS, check_same_thread=False)
        return self._connection

    def _insert(self, rows: list[tuple[bytes, bytes, int]]) -> None:
        with self._connect() as connection:
            connection.execute("PRAGMA synchronous = OFF")  # what a power cut spoils is made again
            connection.execute(SCHEMA)
            connection.executemany("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", rows)


@functools.cache
def _prune_once(table: Path) -> None:
    """Prune the cache when a process first adds to a table. It walks every entry, which is slow."""
    keep_within_limit()
