"""Simulates experiments in the real tables, for the tests and benchmarks.quality.lift."""

from datetime import UTC, datetime, timedelta

import numpy as np

from recsys import Repository

START = datetime(2024, 1, 1, tzinfo=UTC)
INSERT_IMPRESSIONS = """
    INSERT INTO recsys.impressions (customer_id, placement, item_ids, shown_at, clicked_item_ids, clicked_at)
    SELECT id, 'home', '{tent}', shown_at,
        CASE WHEN clicked THEN '{tent}'::text[] END, CASE WHEN clicked THEN ARRAY[shown_at] END
    FROM unnest(%b::int[], %b::float8[], %b::bool[]) AS visit (id, day, clicked),
        LATERAL (SELECT timestamptz '2024-01-01Z' + day * interval '24 hours') AS times (shown_at)
"""
INSERT_PURCHASES = """
    INSERT INTO recsys.purchases (customer_id, item_id, purchased_at, amount)
    SELECT id, 'tent', timestamptz '2024-01-01Z' + day * interval '24 hours', amount
    FROM unnest(%b::int[], %b::float8[], %b::float8[]) AS sale (id, day, amount)
"""


def start_experiment(connection, name, customers, holdout):
    """Delete all data and start the experiment `name`. Return a treatment mask for the ids in range(`customers`)."""
    connection.execute("TRUNCATE recsys.impressions, recsys.purchases, recsys.pending; DELETE FROM recsys.experiments")
    Repository(connection).start_experiment(name, "home", holdout=holdout, started_at=START)
    query = "SELECT array_agg(recsys.arm(%s, id) = 'treatment' ORDER BY id) FROM generate_series(0, %s - 1) AS id"
    return np.array(connection.execute(query, [name, customers]).fetchone()[0])


def insert_columns(connection, statement, *columns):
    connection.execute(statement, [np.asarray(column).tolist() for column in columns])


def simulate_daily_results(connection, seed, *, lift, holdout, customers, days):
    """Return each day's results. The treatment's click and purchase rates rise by `lift`. Spending is lognormal."""
    random = np.random.default_rng(seed)
    rate_multiplier = 1 + lift * start_experiment(connection, f"trial {seed}", customers, holdout)
    arrival_day, propensity = random.uniform(0, days, customers), random.beta(1, 7, customers)
    mean_amount = random.lognormal(3, 1.2, customers)

    visitor_ids = np.repeat(np.arange(customers), random.geometric(0.5, customers))
    insert_columns(
        connection,
        INSERT_IMPRESSIONS,
        visitor_ids,
        arrival_day[visitor_ids],
        random.random(len(visitor_ids)) < (propensity * rate_multiplier)[visitor_ids],
    )
    for day, probability in ((arrival_day - 30, 2 * propensity), (arrival_day + 1e-6, propensity * rate_multiplier)):
        [buyer_ids] = np.nonzero(random.random(customers) < probability)
        insert_columns(
            connection,
            INSERT_PURCHASES,
            buyer_ids,
            day[buyer_ids],
            mean_amount[buyer_ids] * random.lognormal(0, 1, len(buyer_ids)),
        )
    connection.execute("ANALYZE recsys.impressions (placement, shown_at), recsys.purchases (customer_id)")
    return [
        Repository(connection).experiment_results(f"trial {seed}", until=START + timedelta(days=day + 1))
        for day in range(days)
    ]


def has_winner(daily_results):
    return any(row.outcome in ("better", "worse") for results in daily_results for row in results)


def is_lift_always_covered(daily_results, lift):
    """Return whether every interval with a statistical outcome contains the true `lift`."""
    rows = [row for results in daily_results for row in results if row.outcome in ("better", "worse", "undecided")]
    assert rows
    return all(row.lift_low <= lift <= row.lift_high for row in rows)
