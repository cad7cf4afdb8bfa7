"""Compatibility with a host app's database settings, drivers and tools."""

import json
from pathlib import Path

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from recsys import InvalidArgumentError, Repository, outside_recsys
from recsys.database import connect


@pytest.mark.parametrize(
    "setting",
    [
        "datestyle = 'SQL, DMY'",
        "datestyle = 'German'",
        "intervalstyle = sql_standard",
        "standard_conforming_strings = off",
        "default_transaction_isolation = serializable",
    ],
)
def test_commands_ignore_database_level_settings(run, empty_database, setting):
    with connect(empty_database) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET {setting}")
    lines = [f"{customer},{item},2024-03-02" for customer in ("ann", "bob") for item in ("tent", "stove")]
    Path("orders.csv").write_text("\n".join(["customer_id,item_id,date", *lines]))

    def run_json_command(*arguments):
        result = run("--db", empty_database, *arguments, "--format", "json")
        assert result.code == 0, result.err
        return json.loads(result.out)

    assert run_json_command("load", "orders.csv")[0]["first_at"].startswith("2024-03-02")
    select = "SELECT 'cat' AS customer_id, 'tent' AS item_id, now() AS purchased_at, interval '1 day' AS wait"
    assert run_json_command("load", "--query", select)[0]["stored"] == 1
    assert run_json_command("rebuild")["pairs"] == 2
    assert run_json_command("status")["purchases"] == 5
    assert [row["item_id"] for row in run_json_command("recommend", "cat")] == ["stove"]


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")
def test_outside_recsys_excludes_only_recsys_tables_from_autogenerate(database):
    database.execute("CREATE SCHEMA billing; CREATE TABLE billing.unused (id int)")

    def list_dropped_tables(**options):
        with sqlalchemy.create_engine(database.get_url(), poolclass=sqlalchemy.NullPool).connect() as connection:
            context = MigrationContext.configure(connection, opts={"include_schemas": True, **options})
            changes = compare_metadata(context, sqlalchemy.MetaData())
        return [change[1].fullname for change in changes if change[0] == "remove_table"]

    assert "recsys.purchases" in list_dropped_tables()
    assert list_dropped_tables(include_name=outside_recsys) == ["billing.unused"]


def test_repository_returns_rows_and_errors_in_pipeline_mode(database):
    database.insert_buyers(2, "tent stove")
    database.rebuild()
    with connect(database.conninfo) as connection, connection.pipeline():
        repository = Repository(connection)
        assert [row.item_id for row in repository.similar_to("tent")] == ["stove"]
        with pytest.raises(InvalidArgumentError):
            repository.similar_to("tent", n=-1)


def test_repository_error_keeps_writes_of_manual_transaction(database):
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: connect(database.conninfo), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        connection.exec_driver_sql("BEGIN")
        Repository(connection).record_purchase("ann", "tent")
        with pytest.raises(InvalidArgumentError):
            Repository(connection).record_purchase("ann", "stove", purchased_at="soon")
        connection.exec_driver_sql("COMMIT")
    engine.dispose()
    assert database.execute("SELECT item_id FROM recsys.purchases") == [("tent",)]


@pytest.mark.parametrize("item_id", [1.5, ["tent"]])
def test_write_batch_rejects_non_string_id(database, item_id):
    with pytest.raises(InvalidArgumentError, match="item_id must be one string"):
        Repository(database.connection).write_batch("purchases", "first", [{"customer_id": "ann", "item_id": item_id}])


def test_record_purchase_and_write_batch_store_amount(database):
    repository = Repository(database.connection)
    repository.record_purchase("ann", "tent", amount=9.5)
    repository.write_batch("purchases", "first", [{"customer_id": "bob", "item_id": "tent", "amount": 8}])
    assert database.fetch_column("SELECT amount FROM recsys.purchases ORDER BY 1") == [8, 9.5]
