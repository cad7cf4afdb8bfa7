"""Django connections, and the proxy `django.db.connection`."""

import re
from contextlib import nullcontext
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.transaction import atomic
from psycopg.conninfo import make_conninfo

from recsys.client.adapters.dbapi import fetch_rows, translate_errors
from recsys.client.sql_method import Call, Rows
from recsys.database import filter_libpq_options


def execute(db: BaseDatabaseWrapper, call: Call[Any]) -> Rows:
    with translate_errors(), nullcontext() if db.get_autocommit() else atomic(db.alias), db.cursor() as cursor:
        return fetch_rows(cursor, call)


def get_conninfo(db: BaseDatabaseWrapper) -> str:
    parameters = filter_libpq_options(db.get_connection_params())
    if role := db.settings_dict["OPTIONS"].get("assume_role"):
        escaped_role = re.sub(r"[\s\\]", r"\\\g<0>", role)
        parameters["options"] = f"{parameters.get('options', '')} -c role={escaped_role}"
    return make_conninfo(**parameters)
