"""The commands status and uninstall, and the log output of builds."""

import io
import json
import re
import subprocess

import pytest

from recsys.database import connect
from recsys.schema.revision import get_head_revision


@pytest.fixture
def built_database(database):
    database.insert_synthetic_orders(3000, customers=300, items=40)
    database.rebuild()
    return database


def test_status_reports_healthy_model(built_database, cli):
    built_database.insert("purchases", customer_id="newcomer", item_id="kite")
    result = cli("status", "--format", "json")
    status = json.loads(result.out)
    assert (result.code, status["revision"]) == (0, get_head_revision())
    assert (status["purchases"], status["pending"]) == (3001, 1)
    assert (status["items_without_fallback"] > 0.9, status["problems"]) == (True, [])
    assert 0.9 < status["customers_without_fallback"] <= 1
    assert "The model is healthy" in cli("status").out


@pytest.mark.parametrize(
    ("statement", "problem", "fix"),
    [
        ("DELETE FROM recsys.builds", "no model yet", "recsys rebuild"),
        ("TRUNCATE recsys.purchases", "no purchases", "recsys load"),
        ("UPDATE recsys.settings SET shrinkage = 1", "settings have changed (shrinkage)", "recsys rebuild"),
        ("UPDATE recsys.builds SET finished_at = now() - interval '2 days'", "last rebuild is 2 days", "every night"),
        ("SELECT pg_sleep(1.1)", "changes have waited for ", "recsys refresh"),
        (
            "INSERT INTO recsys.builds (kind, forced, settings, stage) VALUES ('refresh', FALSE, '{}', 'any')",
            "interrupted",
            "recsys refresh",
        ),
    ],
)
def test_status_reports_problem_and_fix_and_exits_with_1(built_database, cli, statement, problem, fix):
    built_database.insert_purchases(newcomer="kite")
    built_database.execute(statement)
    result = cli("status", "--max-lag", "1 second")
    assert (result.code, problem in result.out, fix in result.out) == (1, True, True)


def test_status_accepts_old_model_without_changes(built_database, cli):
    built_database.execute("UPDATE recsys.builds SET finished_at = now() - interval '2 days'")
    assert cli("status").code == 0


def test_status_fails_after_max_silence_without_orders(built_database, cli):
    recent_load = cli("status")
    assert (recent_load.code, "healthy" in recent_load.out) == (0, False)
    assert re.search(r"Newest order +2024-01-01 .* \(\d+ years ago", recent_load.out)

    built_database.execute("UPDATE recsys.builds SET finished_at = now() - interval '8 days'")
    built_database.rebuild()
    stalled_feed = cli("status")
    assert (stalled_feed.code, "Problem: The newest order is" in stalled_feed.out) == (1, True)
    assert cli("status", "--max-silence", "30 days").code == 0

    built_database.insert("purchases", customer_id="ann", item_id="7")
    built_database.refresh()
    assert "The model is healthy" in cli("status").out


def test_status_accepts_running_rebuild(built_database, cli):
    result = built_database.run_during_rebuild(lambda: cli("status"))
    assert (result.code, "rebuild: " in result.out) == (0, True)


def test_status_reports_stale_model_during_stalled_rebuild(built_database, cli):
    built_database.execute("UPDATE recsys.builds SET finished_at = now() - interval '2 days'")
    result = built_database.run_during_rebuild(lambda: cli("status"))
    assert (result.code, "stalled" in result.out) == (1, True)


def test_rebuild_succeeds_despite_failure_after_publishing(built_database):
    built_database.execute("SET lock_timeout = '50ms'")
    with connect(built_database.conninfo) as other_connection, other_connection.transaction():
        other_connection.execute("LOCK recsys.events IN SHARE MODE")
        built_database.rebuild()
    latest_build = "SELECT state, error ~ 'lock timeout' FROM recsys.builds ORDER BY build_id DESC LIMIT 1"
    assert built_database.execute(latest_build) == [("done", True)]


@pytest.mark.slow
def test_build_commands_print_one_log_line_without_terminal(database, cli):
    def run_and_get_log_line(*command, code=0):
        result = cli(*command)
        assert result.code == code
        assert re.fullmatch(r"\d{4}-\S+ .*\n", result.out + result.err)
        return result.out + result.err

    database.insert_purchases(ann="tent stove", bob="tent stove lamp rope kite")
    assert "have no neighbours" in run_and_get_log_line("rebuild")
    assert "up to date" in run_and_get_log_line("refresh")
    database.insert_purchases(cat="tent")
    assert "Refreshed 1 item after 1 change" in run_and_get_log_line("refresh")
    database.run_during_rebuild(lambda: run_and_get_log_line("rebuild", code=75))
    assert "Another" not in run_and_get_log_line("--db", "host=/nowhere", "refresh", code=1)


def is_installed(database):
    return database.fetch_value("SELECT to_regnamespace('recsys') IS NOT NULL")


def test_uninstall_requires_confirmation(built_database, cli, monkeypatch):
    built_database.execute("CREATE TABLE orders AS SELECT 1 AS id")
    for user_input, exit_code in (("\n", 1), ("", 1), ("y\n", 0)):
        assert is_installed(built_database)
        monkeypatch.setattr("sys.stdin", io.StringIO(user_input))
        assert cli("uninstall").code == exit_code
    assert (is_installed(built_database), built_database.fetch_column("TABLE orders")) == (False, [1])
    subprocess.run(["recsys", "--db", built_database.conninfo, "migrate"], check=True)


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE VIEW user_object AS TABLE recsys.similar_items",
        "CREATE MATERIALIZED VIEW user_object AS SELECT item_id FROM recsys.best_sellers()",
        "CREATE TABLE user_object (item_id text REFERENCES recsys.items)",
        "CREATE TABLE user_object (top recsys.list_row)",
        "CREATE TABLE user_object () INHERITS (recsys.purchases)",
        "CREATE TABLE recsys.user_object (note text)",
        "CREATE TABLE recsys._user_object (note text)",
        "CREATE DOMAIN recsys.user_object AS text",
        "CREATE TYPE user_object AS (); CREATE FUNCTION recsys.recommend(user_object) RETURNS int RETURN 1",
        "CREATE TRIGGER user_object BEFORE UPDATE ON recsys.items FOR EACH ROW "
        "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "CREATE FUNCTION user_object() RETURNS void LANGUAGE plpgsql "
        "AS 'BEGIN INSERT INTO recsys.items (item_id) VALUES (1); END'",
    ],
)
def test_uninstall_fails_if_user_object_depends_on_schema(database, cli, definition):
    database.execute(definition)
    result = cli("uninstall", "--yes")
    assert (result.code, "user_object" in result.err, is_installed(database)) == (1, True, True)
