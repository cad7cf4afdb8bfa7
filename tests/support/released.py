"""Installs the schema of a released version, including its routines.

releases/0002_install.sql.gz is the output of `recsys migrate --sql` in version 0.2.0.
"""

import gzip
from pathlib import Path

from recsys.resources import MIGRATIONS

RELEASED_REVISIONS = ("0001", "0002")


def install_revision(connection, revision):
    if revision == "0001":
        _install_0001(connection)
    else:
        script = Path(__file__).with_name("releases") / f"{revision}_install.sql.gz"
        connection.execute(gzip.decompress(script.read_bytes()))


def _install_0001(connection):
    with connection.transaction():
        if not connection.execute("SELECT to_regnamespace('recsys')").fetchone()[0]:
            connection.execute("CREATE SCHEMA recsys")
        connection.execute("""
            SET LOCAL search_path = pg_catalog, pg_temp;
            CREATE TABLE recsys.alembic_version (
                version_num varchar(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
            );
            INSERT INTO recsys.alembic_version (version_num) VALUES ('0001')
        """)
        connection.execute((MIGRATIONS / "versions/0001_install.sql").read_text())
