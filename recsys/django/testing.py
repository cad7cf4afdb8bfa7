"""Builds and clears the model in a Django application's tests."""

from django.core import mail
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.test import SimpleTestCase

from recsys.errors import RecsysError
from recsys.resources import load_queries

query = load_queries(__file__)


def rebuild(using: str = DEFAULT_DB_ALIAS) -> None:
    """Syncs and rebuilds in the test's transaction on the database `using`, so the model is rolled back with it."""
    _execute_query("rebuild_in_transaction", using)


def clear(using: str = DEFAULT_DB_ALIAS) -> None:
    """Deletes all rows and the model from the database `using`. Django's flush skips the recsys schema."""
    _execute_query("clear", using)


class ClearsRecsys(SimpleTestCase):
    """A mixin for TransactionTestCase and LiveServerTestCase that calls `clear` after each test."""

    def _post_teardown(self) -> None:
        try:
            clear()
        finally:
            super()._post_teardown()  # type: ignore[misc]


def _execute_query(query_name: str, using: str) -> None:
    # Django's test runner and pytest-django both create mail.outbox.
    if not hasattr(mail, "outbox"):
        raise RecsysError("recsys.django.testing is only for tests: it would delete production rows or the model.")
    with transaction.atomic(using), connections[using].cursor() as cursor:
        cursor.execute(query(query_name))
