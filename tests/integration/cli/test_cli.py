import csv
import json
import subprocess

import pytest


@pytest.fixture
def built_model(database):
    database.insert_purchases(ann="tent stove", bob="tent stove", cat="tent")
    database.upsert_items("tent", title="Green tent")
    database.upsert_items("stove", title="=1+1 [bold]Stove\x1b[2J")
    database.rebuild()


@pytest.mark.usefixtures("built_model")
class TestLists:
    def test_table_format_strips_control_characters_and_ignores_markup(self, cli):
        out = cli("recommend", "cat").out
        assert "[bold]Stove" in out
        assert "Green tent" in out
        assert "\x1b" not in out

    def test_json_format_has_sql_columns(self, cli):
        [row] = json.loads(cli("similar", "tent", "--format", "json").out)
        assert list(row) == ["rank", "item_id", "title", "score", "source", "because"]
        assert (row["item_id"], row["because"]) == ("stove", ["tent"])

    def test_csv_format_escapes_formula(self, cli):
        [row] = csv.DictReader(cli("recommend", "cat", "--format", "csv").out.splitlines())
        assert row["title"].startswith("'=1+1")

    def test_unknown_id_prints_warning_and_fallback(self, cli):
        result = cli("recommend", "nobody", "--format", "json")
        assert (result.code, len(json.loads(result.out))) == (0, 2)
        assert 'Unknown customer "nobody"' in result.err
        assert 'Unknown item "kite"' in cli("similar", "kite").err

    def test_why_and_best_sellers_print_tables(self, cli):
        assert "100%" in cli("why", "cat", "stove").out
        assert "Green tent" in cli("best-sellers", "-n", "1").out

    def test_order_and_customer_lists_print_own_sources(self, cli, database):
        database.insert_purchases(cat="tent", on=7)
        assert "ordered with Green tent" in cli("together", "tent").out
        assert "ordered with Green tent" in cli("cart", "tent", "--customer", "cat").out
        assert json.loads(cli("bundles", "--format", "json").out)[0]["orders"] == 2
        assert "100%" in cli("bundles").out
        assert "bought before" in cli("buy-again", "cat").out
        assert json.loads(cli("audience", "stove", "--format", "json").out)[0]["customer_id"] == "cat"

    def test_rules_and_feedback_commands_change_next_list(self, cli):
        def is_stove_recommended_after(*command):
            assert cli(*command).code == 0
            return "stove" in cli("recommend", "cat").out

        assert not is_stove_recommended_after(
            "rules", "add", "block", "stove", "--note", "recalled", "--starts", "2020-01-01"
        )
        assert "recalled" in cli("rules").out
        assert is_stove_recommended_after("rules", "remove", "1")
        assert not is_stove_recommended_after("event", "cat", "stove", "dismiss")
        assert is_stove_recommended_after("event", "cat", "stove", "dismiss", "--undo")
        assert is_stove_recommended_after("rate", "visitor", "stove", "4")
        assert not is_stove_recommended_after("merge", "visitor", "cat")
        assert is_stove_recommended_after("forget", "cat")

    def test_rebuild_prints_summary(self, cli):
        assert "Built 2 pairs" in cli("rebuild").out


@pytest.mark.parametrize(
    ("command", "item_id", "source", "reason"),
    [
        ("trending", "kite", "trending", "rising"),
        ("bought-next camera", "card", "next", "bought after Canon camera"),
        ("alternatives camera", "sony", "alternative", "can replace Canon camera"),
    ],
)
def test_list_command_prints_row_from_own_source(cli, database, command, item_id, source, reason):
    for week in range(20):
        database.insert_buyers(3, "milk", on=7 * week)
        database.insert_buyers(1, "tea jam", on=7 * week)
    database.insert_purchases(ann="camera", bob="camera", cat="sony", dan="sony", on=120)
    database.insert_purchases(ann="card", bob="card", on=123)
    database.insert_buyers(12, "kite", on=133)
    database.upsert_items("camera", title="Canon camera", category="Cameras")
    database.upsert_items("sony", title="Sony camera", category="Cameras")
    database.rebuild()

    [row] = json.loads(cli(*command.split(), "-n", "1", "--no-fallback", "--format", "json").out)

    assert (row["item_id"], row["source"]) == (item_id, source)
    assert reason in cli(*command.split(), "-n", "1").out


def test_recommend_without_model_suggests_rebuild(cli):
    assert "recsys rebuild" in cli("recommend", "ann").err


def test_settings_apply_after_preset_and_keep_rating_scale(cli):
    cli("settings", "rating_min=6", "rating_max=10")
    result = cli("settings", "--preset", "paper", "min_shared=3", "momentum_half_life=2 days", "--format", "json")
    expected = {"min_shared": 3, "pair_window": None, "momentum_half_life": "2 days", "rating_min": 6, "shrinkage": 0}
    assert json.loads(result.out).items() >= expected.items()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("neighbors=5", "Did you mean: neighbours"),
        ("asymmetry=2", "asymmetry >= 0 AND asymmetry <= 1"),
        ("shrinkage=NaN", "shrinkage"),
        ("min_shared=many", "min_shared can't be many"),
        ("neighbours=NULL", "neighbours needs a value"),
        ("neighbours", "NAME=VALUE"),
    ],
)
def test_settings_rejects_invalid_value_atomically(cli, database, change, message):
    result = cli("settings", "--preset", "paper", change)
    assert (result.code, database.fetch_value("SELECT min_shared FROM recsys.settings")) == (1, 2)
    assert message in result.err


@pytest.mark.parametrize("command", ["rebuild", "recommend 1", "similar 1", "settings", "psql"])
def test_command_without_database_fails_and_creates_none(run, database, monkeypatch, tmp_path, command):
    monkeypatch.setenv("DATABASE_URL", database.conninfo)
    result = run(*command.split())
    assert result.code == 1
    assert "RECSYS_DATABASE_URL" in result.err
    assert not (tmp_path / "home").exists()


def test_db_option_overrides_environment_variable(run, database, empty_database, monkeypatch):
    monkeypatch.setenv("RECSYS_DATABASE_URL", empty_database)
    assert "has no recsys schema. Run: recsys migrate" in run("settings").err
    assert run("--db", database.conninfo, "settings").code == 0


def test_psql_forwards_options(database):
    command = ["recsys", "--db", database.conninfo, "psql", "-XAt", "-c", "SELECT neighbours FROM recsys.settings"]
    assert subprocess.check_output(command) == b"100\n"
