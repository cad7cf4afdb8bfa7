import re
import subprocess

import pytest

from recsys.database import connect
from tests.support.database import Database
from tests.support.released import install_revision


@pytest.fixture
def psql(postgres_bin_directory):
    def run_psql(conninfo, *arguments, script=None):
        command = [postgres_bin_directory / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", conninfo, *arguments]
        subprocess.run(command, input=script, text=True, check=True)

    return run_psql


@pytest.fixture
def dump(postgres_bin_directory):
    def dump_database(conninfo, *options):
        text = subprocess.check_output([postgres_bin_directory / "pg_dump", "-d", conninfo, *options], text=True)
        return re.sub(r"(?m)^\\(un)?restrict .*$", "", text)

    return dump_database


@pytest.fixture
def revision():
    """The revision that `released_database` installs. A test overrides it by parametrizing this name."""
    return "0001"


@pytest.fixture
def released_database(empty_database, create_role, revision):
    """A superuser's Database at `revision`, installed by the role `owner`, which lacks CREATE on the database."""
    with connect(empty_database) as connection:
        database = Database(empty_database, connection)
        database.owner = create_role()
        database.execute(f"CREATE SCHEMA recsys AUTHORIZATION {database.owner}; SET ROLE {database.owner}")
        install_revision(connection, revision)
        database.execute("RESET ROLE")
        yield database
