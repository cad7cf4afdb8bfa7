"""On a synthetic shop: the latency of recording an impression, and of the reports over many impressions."""

from statistics import median

import psycopg

from benchmarks.support import synthetic
from benchmarks.support.harness import create_installed_database, parse_arguments, start_temporary_server, time_call
from recsys import Repository
from recsys.database import connect

# Ten impressions per customer over the last 30 days of the purchases, all in the experiment's placement.
INSERT_IMPRESSIONS = """
    INSERT INTO recsys.impressions (customer_id, placement, shown_at, item_ids, clicked_item_ids, clicked_at)
    SELECT abs(hashint4(n) %% (%(size)s / 10)), 'home', shown_at, ARRAY[item, item + 1, item + 2, item + 3]::text[],
        CASE WHEN n %% 30 = 0 THEN ARRAY[item::text] END, CASE WHEN n %% 30 = 0 THEN ARRAY[shown_at] END
    FROM generate_series(1, %(size)s::integer) AS n, LATERAL (
        SELECT n %% 1009, timestamptz '2024-12-01' + n * interval '30 days' / %(size)s
    ) AS impression (item, shown_at)
"""


def measure_recording(conninfo):
    with psycopg.connect(conninfo) as connection:
        repository = Repository(connection)
        recorders = {
            "no logging": lambda customer_id: None,
            "SQL": lambda customer_id: connection.execute(
                "SELECT recsys.record_impression(%s, 'home', '{1,2,3,4,5,6,7,8,9,10}')", [customer_id]
            ),
            "Repository": lambda customer_id: repository.record_impression(customer_id, "home", range(10)),
        }
        timings = {name: [] for name in recorders}
        for index in range(3000):
            name, customer_id = list(recorders)[index % 3], index * 97
            repository.recommend(customer_id, placement="home")
            timings[name].append((time_call(recorders[name], customer_id), time_call(connection.commit)))
    for name, samples in timings.items():
        call_ms, commit_ms = (1000 * median(seconds) for seconds in zip(*samples, strict=True))
        print(f"{name}: {call_ms:.2f} ms for the call, and {commit_ms:.2f} ms for the commit")


def main():
    options = parse_arguments(__doc__, impressions=10_000_000, purchases=10_000_000)
    with start_temporary_server(), create_installed_database() as conninfo, connect(conninfo) as connection:
        connection.execute("ALTER TABLE recsys.purchases ALTER amount SET DEFAULT round((50 * random())::numeric, 2)")
        synthetic.insert_purchases(conninfo, options.purchases)
        connection.execute(INSERT_IMPRESSIONS, {"size": options.impressions})
        connection.execute("VACUUM (ANALYZE) recsys.impressions")
        connection.execute("CHECKPOINT")
        repository = Repository(connection)
        repository.start_experiment("test", "home", started_at="2024-12-01")
        reports = {
            "experiment_results": lambda: repository.experiment_results("test"),
            "placement_report": repository.placement_report,
        }
        for name, report in reports.items():
            print(f"{name}: {median(time_call(report) for _ in range(3)):.1f} s", flush=True)
        measure_recording(conninfo)


if __name__ == "__main__":
    main()
