"""Generates the SQL of an install or upgrade. `recsys migrate` executes the same text that `--sql` prints."""

import io
import re
from itertools import pairwise

from alembic import command
from alembic.config import Config

from recsys.resources import MIGRATIONS, load_queries
from recsys.schema.revision import get_head_revision
from recsys.schema.sources import compute_checksum, list_included_files, list_routine_files, read_sql_file

query = load_queries(__file__)

_DECLARATION = re.compile(r"(?:^--.*\n)*^CREATE OR REPLACE (?:FUNCTION|PROCEDURE|VIEW) recsys\.(\w+)", re.MULTILINE)


def generate_upgrade_statements(from_revision: str | None, wait_seconds: float, subscribers_ready: bool) -> str:
    """Returns the SQL that follows `begin_migration`. `from_revision` is None for a fresh install."""
    settings = {
        "from_revision": from_revision or "",
        "wait": f"{wait_seconds:f} seconds",
        "check_publications": from_revision != get_head_revision() and not subscribers_ready,
    }
    parts = [
        *(f"SET LOCAL recsys.{name} = '{value}';" for name, value in settings.items()),
        *map(_render_file, ["install/begin.sql", "install/inventory.sql"]),
        "CALL recsys._snapshot_schema_objects();",
        *map(_render_file, ["install/locks.sql", "install/declare.sql"]),
        _render_revisions(from_revision),
        *map(_render_file, [] if from_revision else list_included_files("tables.sql")),
        "CALL recsys._begin_declaring();",
        *map(_render_declarations, list_routine_files()),
        query("declare_checksum").replace("%(checksum)s", f"'{compute_checksum()}'") + ";",
        *map(_render_file, [] if from_revision else ["schema/triggers.sql"]),
        "CALL recsys._finish_upgrade();",
    ]
    return "\n".join(parts)


def _render_file(name: str) -> str:
    return f"\n-- sql/{name}\n{read_sql_file(name)}"


def _render_declarations(name: str) -> str:
    """Wraps each routine or view of the file `name`, with its COMMENT and privileges, in a call to _declare."""
    text = read_sql_file(name)
    matches = list(_DECLARATION.finditer(text))
    spans = pairwise([0, *(match.start() for match in matches[1:]), len(text)])
    return f"\n-- sql/{name}\n" + "".join(
        f"CALL recsys._declare('{match[1]}', $declare$\n{text[start:end].strip()}\n$declare$);\n"
        for match, (start, end) in zip(matches, spans, strict=True)
    )


def _render_revisions(from_revision: str | None) -> str:
    """Returns the SQL of the revisions after `from_revision`. A fresh install is only stamped with the head."""
    config = Config(output_buffer=(output := io.StringIO()))
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    (command.upgrade if from_revision else command.stamp)(config, f"{from_revision or 'base'}:head", sql=True)
    return output.getvalue()
