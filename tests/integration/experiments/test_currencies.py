import json
from dataclasses import astuple

import numpy as np
import pytest

from recsys import Repository
from tests.support.database import to_timestamp
from tests.support.experiment_simulation import (
    INSERT_IMPRESSIONS,
    INSERT_PURCHASES,
    START,
    insert_columns,
    start_experiment,
)


@pytest.fixture
def repository(database):
    return Repository(database.connection)


@pytest.fixture
def insert_lines(database, repository):
    """Expose one treated customer, who clicks tent and mat. Return a function that inserts that customer's lines."""
    repository.start_experiment("test", "home", holdout=1e-9, started_at=START)
    impression_id = repository.record_impression("ann", "home", ["tent", "mat"], shown_at=to_timestamp(1))
    for item_id in ("tent", "mat"):
        repository.record_click(impression_id, item_id, clicked_at=to_timestamp(1))

    def insert(*lines):
        for item_id, quantity, amount, currency, day in lines:
            database.execute(
                "INSERT INTO recsys.purchases (customer_id, item_id, quantity, amount, currency, purchased_at)"
                " VALUES ('ann', %s, %s, %s, %s, %s)",
                *(item_id, quantity, amount, currency, to_timestamp(day)),
            )

    return insert


@pytest.fixture
def dollar_sales(database):
    """Insert sales without a currency, before and during an experiment. The treatment gains only among even ids."""
    is_treated, ids = start_experiment(database.connection, "test", 2000, holdout=0.5), np.arange(2000)
    random = np.random.default_rng(1)
    insert_columns(database.connection, INSERT_IMPRESSIONS, ids, ids / 200, ids % 10 == 0)
    for day_offset, probability in ((-30, 0.3), (0.01, np.where(is_treated & (ids % 2 == 0), 0.6, 0.2))):
        buyer_ids = ids[random.random(2000) < probability]
        amounts = random.integers(10, 30, len(buyer_ids)).astype(float)
        insert_columns(database.connection, INSERT_PURCHASES, buyer_ids, buyer_ids / 200 + day_offset, amounts)


def convert_odd_customers_to_yen(database, rate=150):
    database.execute("UPDATE recsys.purchases SET currency = 'USD' WHERE customer_id::int % 2 = 0")
    database.execute(
        "UPDATE recsys.purchases SET currency = 'JPY', amount = amount * %s WHERE mod(customer_id::int, 2) = 1", rate
    )


def fetch_totals(repository):
    """Return the revenue by currency, after asserting that the experiment and the placement agree on it."""
    totals = {row.currency: row.treatment_total for row in repository.experiment_revenue("test")}
    assert {row.currency: row.attributed_revenue for row in repository.placement_revenue()} == totals
    return totals


def test_reports_do_not_add_currencies(repository, insert_lines, cli):
    insert_lines(("tent", 1, 10, "USD", 2), ("mat", 1, 1500, "JPY", 2))

    revenue, [funnel] = repository.experiment_results("test")[2], repository.placement_report()

    assert fetch_totals(repository) == {"JPY": 1500, "USD": 10}
    assert (revenue.treatment, revenue.treatment_observed) == (None, None)
    assert (funnel.attributed_purchases, funnel.attributed_revenue) == (2, None)
    for report in (("experiment", "report"), ("experiment", "report", "test")):
        assert "1,500.00 JPY" in cli(*report).out
        rows = json.loads(cli(*report, "--by-currency", "--format=json").out)
        assert [row["currency"] for row in rows] == ["JPY", "USD"]


def test_null_currency_joins_only_named_currency_but_not_one_of_several(repository, insert_lines):
    insert_lines(("tent", 1, 10, None, 2), ("tent", 1, 5, "USD", 2))
    assert fetch_totals(repository) == {"USD": 15}
    assert astuple(repository.placement_report()[0])[-2:] == (1, 15)

    insert_lines(("mat", 1, 1500, "JPY", 2))
    assert fetch_totals(repository) == {None: 10, "JPY": 1500, "USD": 5}


@pytest.mark.parametrize(("amount", "currency", "expected"), [(-4, None, 16), (-4, "USD", 16), (-4, "EUR", 10)])
def test_return_is_in_currency_of_sale(repository, insert_lines, amount, currency, expected):
    insert_lines(("tent", 2, 20, "USD", 2), ("mat", 1, 1500, "JPY", 2), ("tent", -1, amount, currency, 3))

    assert fetch_totals(repository) == {"JPY": 1500, "USD": expected}


def test_return_matches_sale_in_its_own_currency(repository, insert_lines):
    insert_lines(("tent", 2, 20, "USD", 2), ("tent", 1, 1500, "JPY", 3), ("tent", -1, -10, "USD", 4))

    assert fetch_totals(repository) == {"JPY": 1500, "USD": 10}


def test_currency_of_earlier_spending_does_not_hide_means(repository, insert_lines):
    insert_lines(("tent", 1, 1500, "JPY", -5), ("tent", 1, 10, "USD", 2))

    assert repository.experiment_results("test")[2].treatment_observed == 10


def test_naming_one_currency_changes_no_report(database, repository, dollar_sales):
    expected = repository.experiment_results("test"), repository.placement_report()

    database.execute("UPDATE recsys.purchases SET currency = 'USD' WHERE purchased_at > %s", to_timestamp(5))

    assert (repository.experiment_results("test"), repository.placement_report()) == expected


@pytest.mark.parametrize("rate", [150, 0.01])
def test_lift_across_currencies_matches_lift_in_one(database, repository, dollar_sales, rate):
    expected = repository.experiment_results("test")[2]

    convert_odd_customers_to_yen(database, rate)
    revenue = repository.experiment_results("test")[2]

    assert revenue.outcome == expected.outcome == "better"
    assert (revenue.lift, revenue.lift_low, revenue.lift_high) == pytest.approx(
        (expected.lift, expected.lift_low, expected.lift_high), abs=0.02
    )


def test_outlier_does_not_shrink_weight_of_its_currency(database, repository, dollar_sales):
    convert_odd_customers_to_yen(database)
    expected = repository.experiment_results("test")[2].lift

    database.execute(
        "INSERT INTO recsys.purchases (customer_id, item_id, purchased_at, amount, currency)"
        " VALUES (0, 'tent', %s, 1000000, 'USD')",
        to_timestamp(1),
    )

    assert repository.experiment_results("test")[2].lift == pytest.approx(expected, abs=0.03)


def test_pruning_keeps_revenue_by_currency(database, repository, dollar_sales):
    convert_odd_customers_to_yen(database)
    repository.record_impression("ann", "cart", ["tent"])
    database.execute("UPDATE recsys.experiments SET stopped_at = %s", to_timestamp(1))
    expected = repository.experiment_revenue("test")

    database.rebuild()

    assert database.fetch_column("SELECT placement FROM recsys.impressions") == ["cart"]
    assert (repository.experiment_revenue("test"), len(expected)) == (expected, 2)


def test_snapshot_without_currency_totals_gives_one_row(database, repository, insert_lines):
    insert_lines(("tent", 1, 10, None, 2))
    expected = repository.experiment_results("test")
    database.execute("""
        INSERT INTO recsys._experiment_snapshots (name, looked_at, is_final, results)
        SELECT 'test', now(), TRUE, jsonb_agg(result) FROM recsys.experiment_results('test') AS result;
        DELETE FROM recsys.impressions
    """)

    assert repository.experiment_results("test") == expected
    assert list(map(astuple, repository.experiment_revenue("test"))) == [(None, 0, 10, None, 10)]
