"""Every engine must produce the same lists as the SQL engine, including ties and samples."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from psycopg.conninfo import make_conninfo

from recsys import InvalidArgumentError, Repository
from tests.support.cluster import start_process, wait_until
from tests.support.database import NEXT_ITEMS
from tests.support.docs import ROOT
from tests.support.strategies import insert_rows

CLUSTER = "local-cluster[2,1,2048]"
ENGINES = [
    pytest.param(["--engine=native"], id="native"),
    pytest.param(["--engine=spark", f"--master={CLUSTER}"], id="spark", marks=pytest.mark.slow),
]
SETTINGS = {
    "defaults": {},
    "ties at the limit": {"neighbours": 3, "customer_discount": 0, "min_shared": 1, "pair_window": None},
    "samples and chunks": {"max_buyers": 7, "pair_window": 2, "asymmetry": 0.8, "shared_dislikes": True},
}


def insert_varied_data(database):
    """Repeat buyers, guests, a bot, returns, likes and dislikes, variants, and items that always sell together."""
    rng = random.Random(0)
    items = [str(int(rng.paretovariate(0.4)) % 300) for _ in range(4000)]
    purchases = [
        (buyer, rng.choice(items), f"{buyer} {order}", rng.choice([1] * 9 + [-1]), rng.choice([None, order % 40]))
        for order in range(700)
        for buyer in [rng.choice([None, *map(str, range(5))] if order % 4 == 0 else range(200))]
        for _ in range(rng.randint(1, 6))
    ]
    purchases += [("bot", str(item), "1", 1, item) for item in range(300)]
    purchases += [(f"set buyer {buyer}", f"set {piece}", "1", 1, 0) for buyer in range(3) for piece in range(12)]
    insert_rows(
        database, purchases, [(rng.randrange(150, 260), rng.choice(items), rng.randint(1, 5), 3) for _ in range(600)]
    )
    database.upsert_items("2 3", group_id="shirt")


def fetch_lists(database):
    lists = ("TABLE recsys.similar_items", "TABLE recsys.together_items", NEXT_ITEMS)
    return [database.execute(f"{pairs} ORDER BY 1, 2") for pairs in lists]


def make_rebuild_command(conninfo, engine):
    return ["recsys", "--db", conninfo, "rebuild", *engine]


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("engine", ENGINES)
def test_engine_matches_sql_lists(database, engine, settings):
    insert_varied_data(database)
    database.update_settings(**SETTINGS[settings], shrinkage=2)
    subprocess.run(make_rebuild_command(database.conninfo, engine), check=True)
    actual = fetch_lists(database)
    database.rebuild()
    assert actual == fetch_lists(database)
    assert min(map(len, actual)) > 10
    assert database.fetch_column("SELECT engine FROM recsys.builds ORDER BY build_id") == [
        engine[0].split("=")[1],
        "sql",
    ]


@pytest.mark.parametrize("engine", ENGINES)
def test_engine_handles_empty_database(database, engine):
    subprocess.run(make_rebuild_command(database.conninfo, engine), check=True)
    assert database.fetch_column("SELECT pairs FROM recsys.builds") == [0]


@pytest.mark.slow
def test_native_engine_matches_sql_on_large_input_as_builder_role(database, create_role):
    database.insert_synthetic_orders(330_000, customers=40_000, items=900)
    database.update_settings(max_buyers=300)
    database.rebuild()
    expected = fetch_lists(database)
    database.call("grant_role", role := create_role(), "builder")
    with Repository(make_conninfo(database.conninfo, options=f"-c role={role}")) as repository:
        repository.rebuild(engine="native")
    assert fetch_lists(database) == expected


@pytest.mark.parametrize("arguments", [{"engine": "spark"}, {"master": "local"}, {"engine": "fast"}])
def test_rebuild_rejects_invalid_engine_before_starting(database, arguments):
    with pytest.raises(InvalidArgumentError, match="engine"):
        Repository(database.connection).rebuild(**arguments)
    assert not database.execute("TABLE recsys.builds")


def list_descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [grandchild for child in children for grandchild in list_descendants(child)]


@pytest.mark.slow
def test_spark_survives_killed_executors_and_logs_no_password(database, create_role, tmp_path):
    insert_varied_data(database)
    database.rebuild()
    expected = fetch_lists(database)
    database.call("grant_role", role := create_role(), "builder")
    # Each task commits its first batch of lists, and then blocks in this trigger on its second.
    [staging_table] = database.list_tables(f"relname ~ 'lists' AND has_table_privilege('{role}', oid, 'INSERT')")
    database.execute(f"""
        CREATE FUNCTION block() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF (SELECT count(*) FROM {staging_table}) >= 50 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER block BEFORE INSERT ON {staging_table} EXECUTE FUNCTION block();
        SELECT pg_advisory_lock(1)
    """)
    (logs := tmp_path / "logs").mkdir()
    (tmp_path / "spark-defaults.conf").write_text(
        f"spark.eventLog.enabled true\nspark.eventLog.dir {logs}\nspark.eventLog.compress false\n"
        "spark.sql.execution.arrow.maxRecordsPerBatch 20\n"
    )
    conninfo = make_conninfo(
        database.conninfo, password=(password := database.connection.info.password or "s3cret-word")
    )
    environment = os.environ | {"SPARK_CONF_DIR": str(tmp_path), "RECSYS_DATABASE_URL": conninfo}

    with start_process("recsys", "rebuild", "--engine=spark", f"--master={CLUSTER}", env=environment) as driver:
        wait_until(lambda: database.execute("SELECT FROM pg_locks WHERE NOT granted AND objid = 1"), seconds=240)
        assert database.fetch_value(f"SELECT count(*) FROM {staging_table}") > 0
        commands = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in list_descendants(driver.pid)}
        executors = [pid for pid, command in commands.items() if "CoarseGrainedExecutorBackend" in command]
        assert len(executors) == 2
        for executor in executors:
            os.kill(executor, signal.SIGKILL)
        database.execute("SELECT pg_advisory_unlock(1)")
        output = driver.communicate(timeout=300)[0]

    assert (driver.returncode, fetch_lists(database) == expected) == (0, True), output
    events = "".join(path.read_text() for path in logs.rglob("events*"))
    assert "ExecutorLostFailure" in events
    assert "WindowGroupLimit" in events
    assert password not in events + output + "".join(commands.values())


@pytest.mark.slow
def test_native_engine_works_without_writable_cache(database, tmp_path):
    database.insert_buyers(2, "tent stove")
    # Root ignores permissions, so a regular file takes the path of each cache directory that Numba tries.
    shutil.copytree(ROOT / "recsys", "recsys", ignore=shutil.ignore_patterns("__pycache__"))
    for directory in ("sql", "migrations"):
        Path(directory).symlink_to(ROOT / directory)
    for cache_path in ("recsys/model/engines/__pycache__", "no-home"):
        Path(cache_path).touch()
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "no-home"))

    subprocess.run(
        [sys.executable, "-m", *make_rebuild_command(database.conninfo, ["--engine=native"])],
        env=environment,
        check=True,
    )

    assert database.similar_to("tent", fallback=False) == ["stove"]


@pytest.mark.slow
def test_spark_preserves_existing_session(database):
    database.insert_buyers(2, "tent stove")
    script = """if True:
        import sys, pyspark.sql, recsys

        spark = pyspark.sql.SparkSession.builder.master("local[1]").appName("caller").getOrCreate()
        spark.range(3).createTempView("baskets")
        settings = spark.sql("SET").collect()
        assert recsys.Repository(sys.argv[1]).rebuild(engine="spark", master="local[1]").pairs == 2
        assert (spark.table("baskets").count(), spark.sql("SET").collect()) == (3, settings)
    """
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    subprocess.run([sys.executable, "-c", script, database.conninfo], env=environment, check=True)
