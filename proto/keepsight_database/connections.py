"""Transactions on SQLite or PostgreSQL, off the event loop, with all that differs between the two."""

import asyncio
import functools
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection, exc

from keepsight_database import migrations
from keepsight_proto.errors import KeepsightError

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
S = TypeVar("S", bound="Store")

_THREADS = 4
_TIMEOUT_S = 10
_POSTGRESQL = {"connect_timeout": 3, "tcp_user_timeout": _TIMEOUT_S * 1000, "keepalives_idle": _TIMEOUT_S}


class Connections:
    """Nothing connects until the first transaction, which also migrates, so a process may start before its database."""

    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self._threads = ThreadPoolExecutor(_THREADS, "database")
        self._migrating = threading.Lock()
        self._migrated = False
        self.reachable = True

    async def run(self, work: Callable[[Connection], T], write: bool) -> T:
        """One transaction. After `database_unavailable` a write may have happened or not, so make it safe to repeat."""
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                result = await asyncio.get_running_loop().run_in_executor(self._threads, self._transact, work, write)
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError, TimeoutError) as error:
            if self.reachable:
                log.warning("The database fails", extra={"cause": str(getattr(error, "orig", "no answer in time"))})
            self.reachable = False
            raise KeepsightError("database_unavailable", "The database does not answer, or is full.") from None
        if write and not self.reachable:  # a full database still reads
            log.info("The database works again")
            self.reachable = True
        return result

    def migrate(self) -> None:
        with self._migrating:
            if not self._migrated:
                with self.engine.begin() as connection:
                    take_turns(connection, "migrations", begin=True)
                    migrations.upgrade(connection)
                self._migrated = True

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.engine.dispose()

    def _transact(self, work: Callable[[Connection], T], write: bool) -> T:
        self.migrate()
        is_retry = False
        while True:
            with self.engine.connect() as connection:
                if connection.dialect.name == "sqlite":  # one that read first and then wrote would fail without waiting
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                try:
                    result = work(connection)
                except exc.DBAPIError as error:
                    if is_retry or not error.connection_invalidated:
                        raise
                    is_retry = True  # It may have broken in the pool. This saves a ping before every transaction.
                else:
                    connection.commit()
                    return result


class Store:
    """The queries about one subject. Each method that `reads` or `writes` is awaited, as one transaction."""

    def __init__(self, connections: Connections) -> None:
        self.connections = connections


def reads(
    method: Callable[Concatenate[S, Connection, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    return _transaction(method, write=False)


def writes(
    method: Callable[Concatenate[S, Connection, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    return _transaction(method, write=True)


def now(connection: Connection) -> sa.ColumnElement[float]:
    """Unix seconds by the database's clock, which every process shares."""
    return clock(connection.dialect.name)


def clock(dialect: str) -> sa.ColumnElement[float]:
    if dialect == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400.0)", sa.Double)
    return sa.literal_column("date_part('epoch', clock_timestamp())", sa.Double)


def take_turns(connection: Connection, subject: str, begin: bool = False) -> None:
    """Wait for the other transactions that have named `subject`. SQLite's writers take turns anyway."""
    if connection.dialect.name != "sqlite":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"keepsight {subject}"))))
    elif begin:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def upsert(connection: Connection, table: sa.Table, **values: Any) -> None:
    """Insert a row, or set these columns in the one that has its primary key."""
    from sqlalchemy.dialects import postgresql, sqlite

    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table).values(values)
    connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values))


def _transaction(
    method: Callable[Concatenate[S, Connection, P], T], write: bool
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(store: S, /, *arguments: P.args, **named: P.kwargs) -> T:
        return await store.connections.run(lambda connection: method(store, connection, *arguments, **named), write)

    return call


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    # Errors would otherwise quote their parameters, which may be a camera's password.
    shared: dict[str, Any] = {"hide_parameters": True, "pool_size": _THREADS}
    if url.drivername in ("postgres", "postgresql"):
        defaults = {name: value for name, value in _POSTGRESQL.items() if name not in url.query}
        engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), connect_args=defaults, **shared)
        sa.event.listen(engine, "connect", _set_up_postgresql)
    elif url.drivername == "sqlite" and url.database and url.database != ":memory:":
        try:
            os.close(os.open(url.database, os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            pass
        except OSError as error:
            raise KeepsightError("invalid_settings", f"The database cannot be created: {error}.") from None
        engine = sa.create_engine(url, connect_args={"timeout": _TIMEOUT_S / 2, "isolation_level": None}, **shared)
        sa.event.listen(engine, "connect", _set_up_sqlite)
    else:
        raise KeepsightError(
            "invalid_settings", "--database is postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE."
        )
    return engine


def _set_up_sqlite(driver: Any, _: object) -> None:
    _switch_to_wal(driver)
    for setting in ("synchronous = FULL", "foreign_keys = ON", "journal_size_limit = 8388608"):
        driver.execute(f"PRAGMA {setting}")


def _switch_to_wal(driver: Any) -> None:
    """Of two connections that switch a new file together, SQLite refuses one without waiting."""
    deadline = time.monotonic() + _TIMEOUT_S / 2
    while True:
        try:
            driver.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _set_up_postgresql(driver: Any, _: object) -> None:
    # A process that freezes in a transaction must not keep its locks.
    driver.execute("SET idle_in_transaction_session_timeout = '5s'")
    driver.execute(f"SET lock_timeout = '{_TIMEOUT_S}s'")
    driver.commit()
