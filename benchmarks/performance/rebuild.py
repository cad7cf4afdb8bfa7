"""`make bench`: time from rows in PostgreSQL to indexed lists in PostgreSQL, against implicit and similaripy."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import geometric_mean, median_high

from benchmarks.performance.rebuild_plot import plot_runs
from benchmarks.support import synthetic
from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import (
    ResourceUsage,
    create_installed_database,
    measure_peer_pipeline,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
)
from benchmarks.support.holdout import extract_holdout_cases, score_peer, score_recsys
from benchmarks.support.peer_pipeline import PEERS
from recsys.database import connect

ENGINES = ("sql", "native")
# Moves the newest purchases into deferred_purchases, in equal days. One day is inserted before each timed rebuild.
DEFER_NEWEST_PURCHASES = """
    CREATE TEMP TABLE deferred_purchases AS
    SELECT *, ntile({day_count}) OVER (ORDER BY purchased_at) - 1 AS day
    FROM (
        SELECT ctid AS source_ctid, * FROM recsys.purchases ORDER BY purchased_at DESC NULLS LAST
        LIMIT (SELECT count(*) * {day_count} * {daily_share} FROM recsys.purchases)
    ) AS newest;
    DELETE FROM recsys.purchases WHERE ctid IN (SELECT source_ctid FROM deferred_purchases)
"""
INSERT_DAILY_ORDERS = """
    INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at, source)
    SELECT customer_id, item_id, order_id, quantity, purchased_at, source FROM deferred_purchases WHERE day = %s
"""
SELECT_BUILD_STATS = """
    SELECT timings, (pg_current_wal_insert_lsn() - %s::pg_lsn) / 1e6 FROM recsys.builds ORDER BY build_id DESC LIMIT 1
"""


@dataclass(order=True)
class Run:
    """One timed build. A peer has no stages, and its WAL is not measured."""

    usage: ResourceUsage
    stage_seconds: dict[str, float] = field(default_factory=dict, compare=False)
    wal_megabytes: float = 0


@contextmanager
def open_dataset(name, options, temp_directory):
    """Yields the title and the conninfo of the data set `name`, which may be "synthetic"."""
    if name == "synthetic":
        with create_installed_database() as conninfo:
            synthetic.insert_purchases(conninfo, options.purchases)
            yield f"{options.purchases:,} synthetic purchases", conninfo
    else:
        with load_dataset(name, options.data_directory, temp_directory) as conninfo:
            yield TITLES[name], conninfo


def measure_nightly_rebuild(conninfo, connection, engine, day):
    """Inserts the orders of `day`, and measures a rebuild that replaces the existing model."""
    connection.execute(INSERT_DAILY_ORDERS, [day])
    connection.execute("CHECKPOINT")
    (start_lsn,) = connection.execute("SELECT pg_current_wal_insert_lsn()").fetchone()
    usage = measure_rebuild(conninfo, engine)
    return Run(usage, *connection.execute(SELECT_BUILD_STATS, [start_lsn]).fetchone())


def compare_with_peers(conninfo, connection, options):
    """Returns the median Run of each engine and peer. All build lists by customer and, given order ids, by order."""
    cases = extract_holdout_cases(connection)
    (has_orders,) = connection.execute("SELECT count(order_id) > 0 FROM recsys.purchases").fetchone()
    list_kinds = ["similar", "together"] if has_orders else ["similar"]
    day_count = len(ENGINES) * options.runs
    connection.execute(DEFER_NEWEST_PURCHASES.format(day_count=day_count, daily_share=options.daily_share))
    measure_rebuild(conninfo, "native")

    runs = {name: [] for name in (*ENGINES, *PEERS)}
    for first_day in range(0, day_count, len(ENGINES)):
        for day, engine in enumerate(ENGINES, first_day):
            runs[engine].append(measure_nightly_rebuild(conninfo, connection, engine, day))
        for peer in PEERS:
            connection.execute("CHECKPOINT")
            runs[peer].append(Run(measure_peer_pipeline(conninfo, peer, *list_kinds)))

    medians = {name: median_high(samples) for name, samples in runs.items()}
    for name, run in medians.items():
        ndcg = score_peer(connection, cases, name) if name in PEERS else score_recsys(connection, cases)
        print(f"  {name}: {run.usage}; {compute_ratio(medians, name):.2f} times the faster peer; NDCG@10 {ndcg:.4f}")
        if run.stage_seconds:
            print(f"    {run.wal_megabytes:.0f} MB of WAL; {run.stage_seconds}", flush=True)
    return medians


def compute_ratio(runs, name):
    """Returns the time of `runs[name]` relative to the faster peer's."""
    return runs[name].usage.seconds / min(runs[peer].usage.seconds for peer in PEERS)


def main():
    options = parse_arguments(
        __doc__, sets="retail,beauty,journey,synthetic", purchases=10_000_000, runs=3, daily_share=1 / 365, plot=""
    )
    runs_by_title = {}
    with start_temporary_server() as temp_directory:
        for name in options.sets.split(","):
            with open_dataset(name, options, temp_directory) as (title, conninfo), connect(conninfo) as connection:
                print(title, flush=True)
                runs_by_title[title] = compare_with_peers(conninfo, connection, options)
    if real_runs := [runs for title, runs in runs_by_title.items() if title in TITLES.values()]:
        for engine in ENGINES:
            ratio = geometric_mean(compute_ratio(runs, engine) for runs in real_runs)
            print(f"{engine}: {ratio:.2f} times, on the real data sets")
    if options.plot:
        plot_runs(runs_by_title, options.plot)


if __name__ == "__main__":
    main()
