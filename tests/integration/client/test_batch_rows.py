"""Batches from DataFrames and NumPy values, and the errors for invalid values."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from recsys import InvalidArgumentError, Repository

NOON = datetime(2024, 1, 5, 12, tzinfo=UTC)


@pytest.fixture
def repository(database):
    database.execute("SET timezone = 'UTC'")
    return Repository(database.connection)


def test_write_batch_reads_missing_values_as_null(database, repository):
    columns = {
        "customer_id": [17850, None],
        "item_id": ["tent", "mat"],
        "source": [3, None],
        "amount": [9.99, float("nan")],
        "currency": ["usd", None],
        "purchased_at": [NOON, None],
    }
    frame = pd.DataFrame(columns)
    numpy_records = [
        [
            np.float64(17850),
            np.str_("tent"),
            np.int64(3),
            np.float32(9.99),
            "usd",
            np.datetime64("2024-01-05T12", "ns"),
        ],
        [pd.NA, "mat", np.float32("nan"), Decimal("NaN"), pd.NaT, np.datetime64("NaT", "ns")],
    ]
    batches = {
        "pandas": frame,
        "pandas nullable": frame.convert_dtypes(),
        "pandas records": frame.to_dict("records"),
        "pandas series": (row for _, row in frame.iterrows()),
        "polars": pl.DataFrame(columns),
        "numpy": [dict(zip(columns, values, strict=True)) for values in numpy_records],
    }

    for name, rows in batches.items():
        assert repository.write_batch("purchases", name, rows)
        assert database.execute(
            "SELECT customer_id, item_id, source, amount, currency, least(purchased_at, '2025-01-01') "
            "FROM recsys.purchases ORDER BY 1"
        ) == [
            ("17850", "tent", "3", Decimal("9.99"), "USD", NOON),
            (None, "mat", None, None, None, datetime(2025, 1, 1, tzinfo=UTC)),
        ], name
        database.execute("DELETE FROM recsys.purchases")


def test_dataframes_hold_arrays_and_impression_ids(database, repository):
    for library in (pd, pl):
        impressions = {"customer_id": [7, None], "placement": ["home"] * 2, "item_ids": [np.array([1, 2])] * 2}
        impression_ids = repository.record_impressions(library.DataFrame(impressions))
        clicks = {"impression_id": np.array(impression_ids, dtype=float), "item_id": [1, 2]}
        assert repository.record_clicks(library.DataFrame(clicks)) == 2
    repository.write_batch("items", 1, [{"item_id": np.int8(1), "tags": np.array(["a"]), "available": np.False_}])

    assert database.execute("SELECT customer_id, item_id FROM recsys.clicks") == [("7", "1"), (None, "2")] * 2
    assert database.execute("SELECT item_id, tags, available FROM recsys.items") == [("1", ["a"], False)]


def test_write_batch_error_names_column(database, repository):
    cases = [
        ("purchases", "customer_id", 1.5),
        ("purchases", "customer_id", 2.0**53),
        ("purchases", "quantity", "two"),
        ("purchases", "amount", float("inf")),
        ("purchases", "purchased_at", "soon"),
        ("purchases", "source", "a\x00"),
        ("items", "item_id", float("nan")),
        ("items", "tags", "red"),
        ("items", "available", "maybe"),
    ]
    for kind, column, value in cases:
        with pytest.raises(InvalidArgumentError, match=f"^{column} "):
            repository.write_batch(kind, 1, [{"item_id": 1}, {"item_id": 2, column: value}])
    with pytest.raises(InvalidArgumentError, match="Each element of rows"):
        repository.write_batch("items", 1, {"item_id": [1, 2]})

    assert database.list_customer_ids() == []


def test_batches_reject_number_as_time(repository):
    for number in (20270105, "20270105", 1799141400.5, np.int64(1799141400000)):
        for kind, column in {"purchases": "purchased_at", "ratings": "rated_at", "events": "occurred_at"}.items():
            with pytest.raises(InvalidArgumentError, match=f"{column} must be a time .* got the number {number}"):
                repository.write_batch(kind, 1, [{"item_id": 1, column: number}])
        with pytest.raises(InvalidArgumentError, match="shown_at must be a time"):
            repository.record_impressions([{"placement": "home", "shown_at": number}])
        with pytest.raises(InvalidArgumentError, match="clicked_at must be a time"):
            repository.record_clicks([{"impression_id": 1, "item_id": 1, "clicked_at": number}])
