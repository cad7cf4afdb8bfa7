import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from recsys import InvalidArgumentError, Repository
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


def iter_ids_in_arm(repository, arm, name="test", prefix="c"):
    return (customer_id for number in range(10_000) if repository.arm(name, customer_id := f"{prefix}{number}") == arm)


def fetch_results(repository, name="test"):
    return {row.metric: row for row in repository.experiment_results(name)}


def test_arm_is_stable_proportional_and_independent_between_experiments(database, repository):
    repository.start_experiment("a", "home")
    repository.start_experiment("b", "cart")

    arms = Counter(
        database.execute(
            "SELECT recsys.arm('a', id) AS a, recsys.arm('b', id) AS b FROM generate_series(1, 10000) AS id"
        )
    )

    assert 900 < arms["control", "control"] + arms["control", "treatment"] < 1100
    assert 70 < arms["control", "control"] < 130
    assert all(
        repository.arm("a", f"Ann{n}@Example.com") == repository.arm("a", f"ann{n}@example.com") for n in range(30)
    )


@pytest.mark.parametrize(("control", "expected"), [("popular", ["milk", "stove"]), ("none", [])])
def test_lists_at_placement_use_method_of_arm(database, repository, control, expected):
    database.insert_buyers(2, "tent stove")
    database.insert_buyers(5, "milk")
    repository.start_experiment("test", "home", holdout=0.5, control=control)
    control_id, treatment_id = (
        next(iter_ids_in_arm(repository, "control")),
        next(iter_ids_in_arm(repository, "treatment")),
    )
    database.insert_purchases(**{control_id: "tent", treatment_id: "tent"})
    database.rebuild()

    def fetch_lists(customer, placement="home"):
        lists = [
            repository.recommend(customer, placement=placement),
            repository.similar_to("tent", customer_id=customer, placement=placement),
            repository.for_cart(["tent"], customer, placement=placement),
            repository.campaign([customer], placement=placement),
            repository.page([{"list": "recommend", "placement": placement}], customer)["recommend"],
        ]
        return [[row.item_id for row in rows] for rows in lists]

    assert fetch_lists(control_id) == [expected] * 5
    assert fetch_lists(treatment_id) == fetch_lists(control_id, "cart") == [["stove", "milk"]] * 5
    repository.stop_experiment("test")
    assert fetch_lists(control_id) == fetch_lists(treatment_id)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "test", "placement": "cart"}, "There is an experiment 'test' already"),
        ({"name": "new", "placement": "home"}, "'test' is running at 'home'"),
        ({"name": "new", "placement": "cart", "holdout": 10}, "holdout must be between 0 and 1, got 10"),
        ({"name": "new", "placement": "cart", "control": "best"}, "control must be item_to_item"),
    ],
)
def test_start_experiment_rejects_invalid_arguments(repository, arguments, message):
    repository.start_experiment("test", "home")
    with pytest.raises(InvalidArgumentError, match=message):
        repository.start_experiment(**arguments)
    with pytest.raises(InvalidArgumentError, match="There is no experiment 'new'"):
        repository.stop_experiment("new")


def test_results_count_net_sales_from_first_impression_to_stop(database, repository):
    repository.start_experiment("test", "home", started_at=START)
    ann, bob, cat, dan, *_ = (
        customer_id for customer_id, _ in zip(iter_ids_in_arm(repository, "treatment"), range(4), strict=False)
    )
    for customer in (ann, bob, cat):
        repository.record_impression(customer, "home", ["tent"], shown_at=to_timestamp(5))
    repository.record_impression(dan, "cart", ["tent"], shown_at=to_timestamp(5))
    database.upsert_items("post", is_charge=True)
    sales = [(ann, "tent", 4), (ann, "mat", 6), (bob, "tent", 6), (bob, "post", 6), (cat, "tent", 11), (dan, "tent", 6)]
    for order, (customer, item, day) in enumerate(sales):
        repository.record_purchase(
            customer, item, order_id=order, quantity=2, amount=60, purchased_at=to_timestamp(day)
        )
    database.insert_order("tent mat", ann, on=7, quantity=-1)
    repository.record_return(2, "tent", returned_at=to_timestamp(20))
    database.execute("UPDATE recsys.experiments SET stopped_at = %s", to_timestamp(10))

    results = fetch_results(repository)

    assert (results["conversion"].treatment, results["revenue"].treatment) == (1 / 3, 30 / 3)


@pytest.fixture
def exposed_customers(database):
    """Record impressions for 2,000 customers over ten days. Return their ids and a treatment mask."""
    is_treated, ids = start_experiment(database.connection, "test", 2000, holdout=0.5), np.arange(2000)
    insert_columns(database.connection, INSERT_IMPRESSIONS, ids, ids / 200, ids % 10 == 0)
    return ids, is_treated


def insert_sales(database, ids):
    insert_columns(database.connection, INSERT_PURCHASES, ids, ids / 200 + 0.01, np.full(len(ids), 10.0))


def test_results_format_verdict(database, repository, exposed_customers, cli):
    ids, is_treated = exposed_customers
    insert_sales(database, ids[ids % np.where(is_treated, 4, 10) == 0])

    results = fetch_results(repository)

    assert results["revenue"].verdict.startswith(
        f"Revenue per customer is {results['revenue'].lift:.0%} higher with recommendations than with best sellers"
    )
    assert (results["click_through"].outcome, results["click_through"].days_needed > 10) == ("undecided", True)
    assert results["revenue"].verdict in cli("experiment", "report", "test").out


def test_results_estimate_days_needed_when_too_early(database, repository, exposed_customers):
    insert_sales(database, exposed_customers[0][::100])

    assert fetch_results(repository)["conversion"].outcome == "too_early"
    assert (
        "too little data to judge the share of customers who buy, and it needs about"
        in fetch_results(repository)["conversion"].verdict
    )


def test_results_report_broken_split_for_every_metric(database, repository, exposed_customers):
    insert_sales(database, exposed_customers[0][exposed_customers[1]])
    database.execute(
        "DELETE FROM recsys.impressions WHERE recsys.arm('test', customer_id) = 'control' AND impression_id % 3 = 0"
    )

    assert {(row.outcome, row.verdict[:19]) for row in fetch_results(repository).values()} == {
        ("broken_split", "The split is broken")
    }


def test_results_report_missing_revenue_without_amounts(database, repository, exposed_customers):
    insert_sales(database, exposed_customers[0][::5])
    database.execute("UPDATE recsys.purchases SET amount = NULL")

    revenue = fetch_results(repository)["revenue"]

    assert (revenue.outcome, revenue.control, revenue.treatment, revenue.lift) == ("missing", None, None, None)
    assert [(row.attributed_purchases, row.attributed_revenue) for row in repository.placement_report()] == [
        (200, None)
    ]


def test_merged_visitor_keeps_arm_unless_exposed_to_both(repository):
    repository.start_experiment("test", "home", holdout=0.5)
    (visitor, other), (ann, bob) = (
        [next(ids), next(ids)]
        for ids in (iter_ids_in_arm(repository, "control"), iter_ids_in_arm(repository, "treatment"))
    )
    for customer_id in (visitor, other, bob):
        repository.record_impression(customer_id, "home", ["tent"])
    repository.merge_customers(visitor, ann)
    repository.merge_customers(other, bob)
    repository.record_purchase(ann, "tent")

    row = fetch_results(repository)["conversion"]

    assert (row.control, row.control_customers, row.treatment_customers, row.left_out) == (1, 1, 0, 1)


def test_merges_exclude_customers_equally_from_unequal_arms(database, repository):
    start_experiment(database.connection, "test", 1, holdout=0.1)
    database.execute("SELECT recsys.record_impression(id, 'home', '{tent}') FROM generate_series(1, 12000) AS id")
    database.execute("""UPDATE recsys.impressions SET shown_to = customer_id, customer_id = customer_id::int + 1
        WHERE customer_id::int % 2 = 1""")

    row = fetch_results(repository)["conversion"]

    assert 0.07 < row.control_customers / (row.control_customers + row.treatment_customers) < 0.13


def test_export_applies_holdout_and_records_both_arms(database, repository, cli):
    for customer in range(20):
        database.insert_order(f"item{customer % 2}", str(customer))
    database.rebuild()
    assert cli("experiment", "start", "test", "--placement=mail", "--holdout=0.5", "--control=none").code == 0

    assert "add --record" in cli("export", "mail.csv", "--placement=mail").err
    cli("export", "mail.csv", "--placement=mail", "--record")

    exported_ids = {row["customer_id"] for row in csv.DictReader(Path("mail.csv").read_text().splitlines())}
    assert exported_ids == {
        str(customer_id) for customer_id in range(20) if repository.arm("test", customer_id) == "treatment"
    }
    clicks, *_ = json.loads(cli("experiment", "report", "test", "--format=json").out)
    assert (clicks["control_customers"], clicks["treatment_customers"], clicks["outcome"]) == (
        20 - len(exported_ids),
        len(exported_ids),
        "missing",
    )
    assert (cli("experiment", "stop", "test").code, "mail" in cli("experiment", "report").out) == (0, True)


def test_pruning_keeps_results_and_impressions_of_running_experiment(database, repository, exposed_customers):
    insert_sales(database, exposed_customers[0][::5])
    repository.record_impression("ann", "cart", ["tent"], shown_at=to_timestamp(0))
    repository.record_impression("ann", "cart", ["tent"])
    database.execute("UPDATE recsys.experiments SET stopped_at = %s", to_timestamp(11))
    repository.start_experiment("running", "cart", started_at=to_timestamp(1))
    repository.record_impression("ann", "cart", ["tent"], shown_at=to_timestamp(2))
    before, history = fetch_results(repository), database.call("experiment_history", "test")

    database.rebuild()

    assert database.fetch_column("SELECT placement FROM recsys.impressions") == ["cart", "cart"]
    assert fetch_results(repository) == before
    assert (len(history), database.call("experiment_history", "test")[:30]) == (30, history)


def test_revenue_lift_ignores_history_gained_by_merge(database, repository, exposed_customers):
    ids, is_treated = exposed_customers
    buyers = ids[ids % np.where(is_treated, 4, 10) == 0]
    insert_sales(database, buyers)
    before = fetch_results(repository)["revenue"]

    insert_columns(
        database.connection, INSERT_PURCHASES, buyers + 10_000, np.full(len(buyers), -9.5), np.full(len(buyers), 10.0)
    )
    database.execute("SELECT recsys.merge_customers(id, id + 10000) FROM unnest(%s::int[]) AS id", buyers.tolist())

    assert fetch_results(repository)["revenue"].lift == pytest.approx(before.lift)


def test_results_report_worse_for_arm_without_buyers_from_date_only_sales(database, repository, exposed_customers):
    buyers = exposed_customers[0][~exposed_customers[1]][::4]
    insert_columns(database.connection, INSERT_PURCHASES, buyers, np.floor(buyers / 200), np.ones(len(buyers)))

    row = fetch_results(repository)["conversion"]

    assert (row.outcome, row.control) == ("worse", pytest.approx(0.25, abs=0.01))
    assert "is far lower with recommendations" in row.verdict


def test_returns_match_sale_by_quantity_and_refunds_by_order(database, repository):
    repository.start_experiment("test", "home", started_at=START)
    repository.record_impression(
        ann := next(iter_ids_in_arm(repository, "treatment")), "home", [], shown_at=to_timestamp(5)
    )
    for customer, order, quantity, amount, day in [
        (ann, 1, 5, 500, 1),
        (ann, 2, 1, 100, 6),
        (ann, 3, -5, None, 7),
        (None, 2, 0, -30, 8),
    ]:
        repository.record_purchase(
            customer, "tent", order_id=order, quantity=quantity, amount=amount, purchased_at=to_timestamp(day)
        )

    assert fetch_results(repository)["revenue"].treatment == 70


def test_failed_export_records_no_impressions(database, cli):
    database.insert_buyers(2, "tent stove")
    database.rebuild()

    assert cli("export", "missing/directory/mail.csv", "--placement=mail", "--record").code == 1

    assert not database.execute("TABLE recsys.impressions")
    assert "Recorded 2 impressions. No experiment runs" in cli("export", "--placement=mail", "--record").err
