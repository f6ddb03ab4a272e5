"""The SQLite file and its schema."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ..base import workspace
from ..base.errors import FramegaugeError
from ..base.text import printable

# Entry n takes a store from version n to n + 1. Append to this list; never edit an entry.
MIGRATIONS = (
    (
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            kind TEXT NOT NULL,
            title TEXT NOT NULL,
            spec TEXT NOT NULL,
            status TEXT NOT NULL,
            error TEXT,
            bad_input INTEGER NOT NULL DEFAULT 0,
            worker_pid INTEGER,
            ticket INTEGER NOT NULL,
            created REAL NOT NULL,
            finished REAL,
            share_done REAL NOT NULL DEFAULT 0,
            expected_end REAL,
            current_item TEXT,
            message TEXT NOT NULL DEFAULT '',
            summary TEXT NOT NULL DEFAULT '{}',
            revision INTEGER NOT NULL DEFAULT 0
        )""",
        """CREATE TABLE items (
            position INTEGER PRIMARY KEY,
            run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
            item TEXT NOT NULL,
            rows TEXT NOT NULL,
            samples TEXT NOT NULL,
            UNIQUE (run, item)
        )""",
    ),
)
SCHEMA_VERSION = len(MIGRATIONS)


class StoreError(FramegaugeError):
    """The store is full, locked or damaged: no fault of a run's input."""


@contextmanager
def transaction(*, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A writer takes the lock at once, so that what it reads stays true until it commits."""
    path = workspace.folder() / "runs.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = _text
            database.execute("PRAGMA foreign_keys = ON")
            if _version(database) != SCHEMA_VERSION:
                _migrate(database, str(path))
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
            database.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise StoreError(disk_full_message()) from OSError(errno.ENOSPC, str(error))
        raise StoreError(f"The store {path} cannot be used: {error}.") from error


def disk_full_message() -> str:
    return printable(
        f"The disk is full: there is no room left in the workspace {workspace.home()}. Free some "
        "space, for example by deleting a run."
    )


def _text(stored: bytes) -> str:
    """A damaged value must not fail the query that reads all runs."""
    return stored.decode(errors="surrogateescape")


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection, name: str) -> None:
    database.execute("BEGIN IMMEDIATE")
    if (version := _version(database)) > SCHEMA_VERSION:
        raise FramegaugeError(
            f"{name} has format {version}, and this framegauge reads up to {SCHEMA_VERSION}. "
            "Upgrade framegauge."
        )
    for statements in MIGRATIONS[version:]:
        for statement in statements:
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
    database.execute("COMMIT")
