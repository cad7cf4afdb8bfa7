import csv
import gzip

import numpy as np
import pytest
from scipy import stats

from recsys import Repository
from tests.support.experiment_simulation import (
    INSERT_IMPRESSIONS,
    INSERT_PURCHASES,
    has_winner,
    insert_columns,
    is_lift_always_covered,
    simulate_daily_results,
    start_experiment,
)


def compute_expected(control, treatment):
    """Return the means, lift and interval for per-customer values, as a pytest.approx."""
    control_mean, treatment_mean = control.mean(), treatment.mean()
    standard_error = (
        treatment_mean
        / control_mean
        * np.hypot(stats.sem(control) / control_mean, stats.sem(treatment) / treatment_mean)
    )
    size = (len(control) + len(treatment)) * (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05))) / 5000
    half_width = standard_error * np.sqrt(2 * (size + 1) * np.log(np.sqrt(size + 1) / 0.05) / size)
    high = (
        treatment_mean / control_mean + half_width
        if treatment_mean >= control_mean
        else treatment_mean / control_mean * np.exp(half_width * control_mean / treatment_mean)
    )
    return pytest.approx(
        [
            control_mean,
            treatment_mean,
            treatment_mean / control_mean - 1,
            treatment_mean / control_mean - 1 - half_width,
            high - 1,
        ],
        rel=1e-6,
    )


def fetch_estimates(database, name):
    return [
        [row.control, row.treatment, row.lift, row.lift_low, row.lift_high]
        for row in Repository(database.connection).experiment_results(name)
    ]


@pytest.mark.parametrize("mailing", ["Mens E-Mail", "Womens E-Mail"])
def test_results_match_scipy_on_hillstrom_data(database, data_directory, mailing):
    with gzip.open(data_directory / "hillstrom/hillstrom.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    control, treatment = (
        np.array(
            [
                [float(row[column]) for column in ("visit", "conversion", "spend")]
                for row in rows
                if row["segment"] == arm
            ]
        )
        for arm in ("No E-Mail", mailing)
    )
    is_treated = start_experiment(database.connection, "email", 45_000, holdout=0.5)
    ids = np.r_[np.flatnonzero(~is_treated)[: len(control)], np.flatnonzero(is_treated)[: len(treatment)]]
    visit, conversion, spend = np.r_[control, treatment].T
    insert_columns(database.connection, INSERT_IMPRESSIONS, ids, np.ones(len(ids)), visit > 0)
    insert_columns(
        database.connection,
        INSERT_PURCHASES,
        ids[conversion > 0],
        2 * conversion[conversion > 0],
        spend[conversion > 0],
    )

    assert fetch_estimates(database, "email") == [
        compute_expected(*pair) for pair in zip(control.T, treatment.T, strict=True)
    ]
    assert control[:, 2].mean() == pytest.approx(0.65279, abs=1e-5)


def test_results_match_scipy_with_repeat_impressions_covariate_and_outlier(database):
    random, ids = np.random.default_rng(0), np.arange(3000)
    is_treated = start_experiment(database.connection, "home", len(ids), holdout=0.3)
    visitor = np.repeat(ids, random.geometric(0.3, len(ids)))
    clicked = random.random(len(visitor)) < random.beta(1, 3, len(ids))[visitor]
    spent_before = random.lognormal(3, 1, len(ids))
    spent_after = spent_before * random.lognormal(0, 0.5, len(ids))
    spent_after[0] = 1e9
    insert_columns(database.connection, INSERT_IMPRESSIONS, visitor, np.ones(len(visitor)), clicked)
    insert_columns(
        database.connection,
        INSERT_PURCHASES,
        np.r_[ids, ids],
        np.repeat([-5.0, 2.0], len(ids)),
        np.r_[spent_before, spent_after],
    )

    click_through, _, revenue = fetch_estimates(database, "home")

    def compute_linearized_ratio(arm):
        clicks, impressions = np.bincount(visitor, clicked)[arm], np.bincount(visitor)[arm]
        ratio = clicks.sum() / impressions.sum()
        return ratio + (clicks - ratio * impressions) / impressions.mean()

    assert click_through == compute_expected(
        compute_linearized_ratio(~is_treated), compute_linearized_ratio(is_treated)
    )
    x, y = (
        np.minimum(spending, np.quantile(spending, 0.99, method="inverted_cdf"))
        for spending in (spent_before, spent_after)
    )
    adjusted = y - stats.linregress(x, y).slope * (x - x.mean())
    assert revenue == pytest.approx(compute_expected(adjusted[~is_treated], adjusted[is_treated]).expected, abs=1e-4)


@pytest.mark.slow
def test_daily_analyses_bound_false_positives_and_cover_true_lift(database):
    def simulate_trials(lift, count):
        for seed in range(count):
            yield simulate_daily_results(
                database.connection, seed, lift=lift, holdout=(0.1, 0.5)[seed % 2], customers=4000, days=10
            )

    trials_with_lift = list(simulate_trials(0.4, 100))

    assert sum(map(has_winner, simulate_trials(0, 200))) <= 10
    assert sum(is_lift_always_covered(daily_results, 0.4) for daily_results in trials_with_lift) >= 95
    assert sum(map(has_winner, trials_with_lift)) >= 50
