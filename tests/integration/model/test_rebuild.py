from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from recsys.database import connect
from recsys.model.build import rebuild
from recsys.parallel import map_in_parallel
from tests.support.cluster import wait_until


def test_paper_preset_scores_plain_cosine(database):
    database.use_preset("paper")
    database.insert_purchases(ann="tent stove", bob="tent", cat="tent", dan="tent")
    database.rebuild()
    assert database.get_pairs() == {("tent", "stove"): 0.5, ("stove", "tent"): 0.5}


def test_rebuild_omits_pairs_of_single_customer(database):
    database.insert_purchases(ann="tent secret", bob="tent")
    database.insert_purchases(ann="tent secret", on=1)

    build = rebuild(database.conninfo)

    assert database.get_pairs() == {}
    assert "2 of 2 items have no neighbours" in build.notices[0]


def test_parallel_rebuild_matches_procedure(database):
    database.insert_synthetic_orders(60000, customers=9001, items=400)
    database.rebuild()
    expected, stages = database.execute("TABLE recsys.similar_items ORDER BY 1, 2"), []

    build = rebuild(database.conninfo, jobs=3, progress=lambda *stage: stages.append(stage))

    assert database.execute("TABLE recsys.similar_items ORDER BY 1, 2") == expected
    assert (build.customers, build.pairs) == (9001, len(expected))
    assert max(part_count for _, _, part_count in stages) >= 3
    assert database.count_staged_rows() == 0


@pytest.mark.slow
def test_parallel_rebuild_reads_one_snapshot(database, monkeypatch):
    database.insert_synthetic_orders(60000, customers=9001, items=400)
    database.rebuild()
    before = database.get_pairs()

    def write_then_map(*arguments):
        database.execute("UPDATE recsys.purchases SET item_id = 'new' WHERE item_id = '1'")
        return map_in_parallel(*arguments)

    monkeypatch.setattr("recsys.model.build.map_in_parallel", write_then_map)
    rebuild(database.conninfo, jobs=2)
    assert database.get_pairs() == before


def test_readers_see_old_model_without_blocking_until_commit(database):
    database.insert_purchases(ann="tent stove", bob="tent stove")
    database.rebuild()
    database.insert_buyers(3, "tent lamp")
    database.execute("""
        CREATE FUNCTION block() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON recsys.similar_items INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION block();
        SET lock_timeout = '1s'
    """)

    with ThreadPoolExecutor() as pool, database.connection.transaction():
        database.execute("SELECT pg_advisory_xact_lock(1)")
        pool.submit(rebuild, database.conninfo)
        wait_until(lambda: database.execute("SELECT FROM pg_locks WHERE NOT granted AND objid = 1"))
        assert database.similar_to("tent") == ["stove"]
    assert database.similar_to("tent") == ["lamp", "stove"]


def test_open_snapshot_keeps_old_model_without_blocking_rebuild(database):
    database.insert_purchases(ann="tent stove", bob="tent stove")
    database.rebuild()
    with database.connection.transaction():
        database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert database.similar_to("tent") == ["stove"]
        with connect(database.conninfo) as writer:
            writer.execute("UPDATE recsys.purchases SET item_id = 'lamp' WHERE item_id = 'stove'")
        rebuild(database.conninfo)
        assert database.similar_to("tent") == ["stove"]
    assert database.similar_to("tent") == ["lamp"]


@pytest.mark.slow
def test_concurrent_rebuild_raises_object_in_use(database):
    def assert_rebuild_is_rejected():
        with pytest.raises(psycopg.errors.ObjectInUse, match="Another rebuild or refresh is running"):
            database.rebuild()

    database.insert_purchases(ann="tent stove", bob="tent stove")
    database.run_during_rebuild(assert_rebuild_is_rejected)
    assert len(database.get_pairs()) == 2


def test_build_marked_failed_cannot_publish(database):
    database.insert_buyers(2, "tent stove")
    with pytest.raises(psycopg.errors.ObjectInUse, match="took over"):
        database.run_during_rebuild(lambda: database.execute("UPDATE recsys.builds SET state = 'failed'"))
    assert database.get_pairs() == {}


def test_run_during_rebuild_runs_between_reading_and_publishing(database):
    def insert_and_get_pairs():
        database.insert_buyers(2, "tent lamp")
        return database.get_pairs()

    database.insert_buyers(2, "tent stove")
    database.insert_buyers(1, "lamp")
    assert database.run_during_rebuild(insert_and_get_pairs) == {}
    assert database.get_pairs().keys() == {("tent", "stove"), ("stove", "tent")}


def test_run_stages_without_commits_rolls_back_with_caller(database):
    database.insert_buyers(2, "tent stove")
    with database.connection.transaction(force_rollback=True):
        build_id = database.fetch_value("SELECT build_id FROM recsys._begin_build('rebuild', FALSE)")
        database.execute("CALL recsys._run_stages(%s, should_commit => FALSE)", build_id)
        assert len(database.get_pairs()) == 2
    assert database.get_pairs() == {}


def test_rebuild_clears_staging_tables(database):
    database.insert_buyers(2, "tent stove")
    assert (database.run_during_rebuild(database.count_staged_rows) > 0, database.count_staged_rows()) == (True, 0)


@pytest.mark.parametrize("change", ["TRUNCATE recsys.purchases", "UPDATE recsys.settings SET min_shared = 5000"])
def test_rebuild_rejects_nearly_empty_model_unless_forced(database, cli, change):
    database.insert_synthetic_orders(3000, customers=300, items=200)
    database.rebuild()
    original_pairs = database.get_pairs()
    database.execute(change)

    for run_build in (database.rebuild, database.refresh):
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="nearly empty"):
            run_build()
    result = cli("rebuild")
    assert (result.code, "--force" in result.err, database.get_pairs()) == (1, True, original_pairs)
    assert database.fetch_column("SELECT state FROM recsys.builds WHERE error LIKE '%nearly empty%'") == ["failed"] * 3
    assert "--force" in database.fetch_value("SELECT fix FROM recsys.problems() WHERE problem LIKE '%failed%'")
    assert database.count_staged_rows() == 0

    assert cli("rebuild", "--force").code == 0
    assert database.get_pairs() == {}


def test_rebuild_records_settings_counts_and_timings(database):
    database.update_settings(neighbours=7)
    database.insert_purchases(ann="tent stove", bob="tent stove lamp")
    database.rebuild()
    [build] = database.execute("TABLE recsys.builds")
    assert (build.state, build.settings["neighbours"]) == ("done", 7)
    assert (build.interests, build.customers, build.pairs) == (5, 2, 2)
    assert 0 < sum(build.timings.values()) < 60


@pytest.mark.slow
def test_rebuild_is_not_blocked_by_backup_locks(database):
    database.insert_synthetic_orders(6000, customers=900, items=200)
    database.rebuild()
    database.insert_buyers(2, "tent stove")
    with connect(database.conninfo) as backup, backup.transaction():
        backup.execute(f"LOCK {', '.join(database.list_tables())} IN ACCESS SHARE MODE")
        database.rebuild()
    assert (database.similar_to("tent", fallback=False), database.count_staged_rows()) == (["stove"], 0)


def test_sampling_does_not_rank_rare_item_first(database):
    # Every sampled buyer has a rare item.
    database.update_settings(max_buyers=20, customer_discount=0, shrinkage=0, min_shared=1)
    database.execute("""
        INSERT INTO recsys.purchases (customer_id, item_id)
        SELECT n, item FROM generate_series(1, 2000) AS n,
        LATERAL (VALUES ('milk', TRUE), ('bread', n % 2 = 0), ('rare ' || n / 2, TRUE)) AS basket (item, bought)
        WHERE bought
    """)
    database.rebuild()
    assert [item.split()[0] for item in database.similar_to("milk", n=2)] == ["bread", "rare"]


def test_settings_row_cannot_be_deleted(database):
    with pytest.raises(psycopg.errors.RestrictViolation):
        database.execute("DELETE FROM recsys.settings")


def test_rare_neighbours_shortens_list_of_rare_item(database):
    database.insert_buyers(2, " ".join(f"i{number}" for number in range(40)))
    database.insert_buyers(9, "i0")
    database.update_settings(rare_neighbours=5)
    database.rebuild()
    assert [len(database.similar_to(item, n=100, fallback=False)) for item in ("i0", "i1")] == [5 + 11, 5 + 2]


def test_rebuild_rewrites_only_changed_pairs(database):
    database.update_settings(momentum_half_life="100 years", discovery=0, specificity=0)
    database.insert_buyers(2, "tent stove")
    database.insert_buyers(2, "milk bread")
    database.rebuild()
    versions = "SELECT item_id, xmin::text FROM recsys.similar_items"
    before = set(database.execute(versions))
    database.insert_buyers(1, "milk")
    database.rebuild()
    assert {item for item, _ in before & set(database.execute(versions))} == {"tent", "stove"}
