"""Lists and reads the files in sql/ that define the schema."""

import re
from functools import cache
from hashlib import sha256

from recsys.resources import SQL, read_named_sections

_INSTALLER_FILES = [f"install/{name}.sql" for name in ("inventory", "locks", "declare", "rebind", "finish")]


def read_sql_file(name: str) -> str:
    """Returns the text of sql/`name`, with each %(fragment)s placeholder expanded."""
    return re.sub(r"%\((\w+)\)s", lambda match: _load_fragments()[match[1]], (SQL / name).read_text("utf-8"))


@cache
def _load_fragments() -> dict[str, str]:
    fragments = dict(read_named_sections(SQL / "fragments.sql") + read_named_sections(SQL / "planner_profiles.sql"))
    arguments = f"{fragments['first_arguments']},\n{fragments['later_arguments']}"
    types = dict(line.split()[:2] for line in arguments.splitlines())
    return fragments | {
        "list_arguments": arguments,
        "list_argument_types": ", ".join(types.values()),
        "list_argument_columns": ", ".join(map(" ".join, types.items())),
        "pass_overridden_list_arguments": ", ".join(f"{name} => coalesce(overrides.{name}, {name})" for name in types),
        "pass_list_arguments": ", ".join(f"{name} => {name}" for name in types),
    }


def list_included_files(name: str) -> list[str]:
    return re.findall(r"^\\ir (\S+)$", read_sql_file(name), re.MULTILINE)


def list_routine_files() -> list[str]:
    return [*_INSTALLER_FILES, *list_included_files("routines.sql")]


@cache
def compute_checksum() -> str:
    """Hashes the routine files. `migrate` stores the hash, to detect changed routines at the same revision."""
    return sha256("".join(map(read_sql_file, list_routine_files())).encode()).hexdigest()
