import asyncio
import contextlib
import sqlite3
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from keepsight_database import tables
from keepsight_database.database import Database
from keepsight_database.migrations import VERSION_TABLE
from keepsight_proto.errors import KeepsightError

pytestmark = pytest.mark.xdist_group("database")


async def test_the_migrations_make_the_tables(database):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        return compare_metadata(context, tables.metadata)

    assert await database.connections.run(differences, write=False) == []


async def test_processes_may_start_together_on_an_empty_database(url):
    databases = [Database(url) for _ in range(3)]
    assert await asyncio.gather(*(database.jobs.exist() for database in databases)) == [False] * 3
    for database in databases:
        database.close()


async def test_a_new_file_that_another_process_is_writing_is_waited_for(tmp_path):
    file = tmp_path / "new.sqlite"
    with contextlib.closing(sqlite3.connect(file)) as other, contextlib.closing(Database(f"sqlite:///{file}")) as ours:
        other.execute("BEGIN IMMEDIATE")
        asyncio.get_running_loop().call_later(0.3, other.commit)
        assert not await ours.jobs.exist()


async def test_a_later_release_s_schema_is_refused(database, url):
    later = sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    await database.connections.run(lambda connection: connection.execute(later), write=True)
    with contextlib.closing(Database(url)) as again, pytest.raises(KeepsightError, match="later release"):
        await again.jobs.exist()


@pytest.mark.parametrize("text", ["mysql://user:hunter2@host/name", "user:hunter2@host", "sqlite://"])
def test_another_kind_of_url_is_refused_without_quoting_it(text):
    with pytest.raises(KeepsightError, match="postgresql://USER") as refusal:
        Database(text)
    assert "hunter2" not in str(refusal.value)


def test_the_file_is_the_user_s_alone_and_a_damaged_one_is_named(tmp_path):
    Database.in_folder(tmp_path).close()
    assert (tmp_path / "keepsight.sqlite").stat().st_mode & 0o077 == 0
    (tmp_path / "keepsight.sqlite").write_text("no database" * 100)
    with pytest.raises(KeepsightError, match="sqlite cannot be opened"):
        Database.in_folder(tmp_path)


def test_a_gateway_without_a_database_loads_none():
    script = "import sys, keepsight_service.server.process; print({'sqlalchemy', 'psycopg', 'httpx'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
