from math import log, sqrt

import pytest

from recsys import Repository

METHODS = ["user_based", "cluster", "search", "popular", "all_time"]


@pytest.fixture
def two_clusters(database):
    for number in range(6):
        database.insert_order("tent stove mat" if number else "tent stove lamp", customer_id=f"camper{number}")
        database.insert_order("beans kettle mug", customer_id=f"barista{number}", on=5)
    database.insert_buyers(1, "tent")
    database.insert_purchases(ann="tent")
    database.upsert_items("tent stove mat lamp", category="Camping")
    database.rebuild()
    return database


@pytest.mark.parametrize("stored", [False, True])
def test_similar_customers_scores_weighted_cosine(database, stored):
    database.insert_purchases(ann="tent stove", bob="tent stove mat", cat="tent")
    database.insert_ratings("dan", tent=1)
    if stored:
        database.call("store_customer_vectors")
    tent, stove, mat = (log(1 + 4 / buyers) ** 2 for buyers in (4, 2, 1))

    similar = Repository(database.connection).similar_customers("ann")

    assert [(row.customer_id, row.score) for row in similar] == [
        ("bob", pytest.approx(sqrt((tent + stove) / (tent + stove + mat)))),
        ("cat", pytest.approx(sqrt(tent / (tent + stove)))),
    ]


@pytest.mark.parametrize(
    ("reduction", "expected"),
    [
        ({"user_neighbours": 50}, ["stove", "mat", "lamp"]),
        ({"user_neighbours": 1}, []),
        ({"user_sample": 1e-9}, []),
        ({"user_min_items": 4}, []),
        ({"user_drop_popular": 0.1}, []),
        ({"user_drop_rare": 0.1}, ["stove", "mat"]),
        ({"user_by_category": True}, ["stove", "lamp"]),
    ],
)
def test_user_based_applies_reduction_settings(two_clusters, reduction, expected):
    two_clusters.upsert_items("mat", category="Beds")
    two_clusters.update_settings(**reduction)
    assert two_clusters.recommend("ann", method="user_based", fallback=False) == expected


@pytest.mark.parametrize("flags", [[], ["--dimensions", "2"]])
def test_classic_finds_clusters_and_merges_duplicates(two_clusters, cli, flags):
    assert cli("classic", "--segments", "12", *flags).code == 0

    [baristas] = [row for row in two_clusters.execute("TABLE recsys.segments") if "beans" in row.typical_items]
    assert (baristas.customers, set(baristas.typical_items)) == (6, {"beans", "kettle", "mug"})
    assert two_clusters.recommend("ann", method="cluster", n=1) == ["stove"]


def test_customer_segments_matches_manual_segments(two_clusters):
    two_clusters.execute("""
        INSERT INTO recsys.segment_members (customer_id, segment)
        SELECT DISTINCT customer_id, rtrim(customer_id, '012345') FROM recsys.purchases
        WHERE customer_id ~ '^(camper|barista)'
    """)
    two_clusters.call("summarise_segments")
    two_clusters.insert_purchases(ann="stove mug")

    assert [match.segment for match in Repository(two_clusters.connection).customer_segments("ann")] == [
        "camper",
        "barista",
    ]
    two_clusters.update_settings(segment_matches=1)
    assert two_clusters.recommend("ann", method="cluster", fallback=False) == ["mat", "lamp"]


def test_search_popular_and_all_time_methods_rank_items(two_clusters):
    assert two_clusters.recommend("ann", method="search", fallback=False) == ["stove", "mat", "lamp"]
    assert two_clusters.recommend("nobody", method="popular", n=1) == ["beans"]
    assert two_clusters.recommend("nobody", method="all_time", n=1) == ["tent"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_applies_filters(two_clusters, method):
    two_clusters.call("build_segments")
    two_clusters.upsert_items("stove", available=False)
    two_clusters.insert_rule("block", "beans")
    assert set(two_clusters.recommend("ann", method=method, exclude=["mug"])) == {"mat", "lamp", "kettle"}
    assert two_clusters.recommend("nobody", method=method)


def test_forget_customer_erases_stored_vectors_and_segments(two_clusters, cli):
    cli("classic")
    two_clusters.call("forget_customer", "camper1")
    assert "camper1" not in two_clusters.fetch_value("SELECT schema_to_xml('recsys', TRUE, FALSE, '')::text")
