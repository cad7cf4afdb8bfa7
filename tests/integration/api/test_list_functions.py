"""The behaviour of individual list functions. test_list_invariants.py tests what they have in common."""

import uuid

import pytest


def test_recommend_excludes_new_purchase(database):
    database.insert_purchases(ann="tent stove", bob="tent stove", cat="tent")
    database.rebuild()
    assert database.recommend("cat") == ["stove"]

    database.insert_purchases(cat="stove")

    assert database.recommend("cat") == []
    assert set(database.recommend("cat", include_owned=True)) == {"stove", "tent"}


def test_recommend_serves_new_customer_without_rebuild(database):
    database.insert_buyers(2, "tent stove")
    database.insert_buyers(5, "milk")
    database.upsert_items("stove", title="Camping stove")
    database.rebuild()
    database.insert_purchases(new="tent")

    assert [
        (row.rank, row.item_id, row.title, row.source, row.because) for row in database.call("recommend", "new")
    ] == [
        (1, "stove", "Camping stove", "similar", ["tent"]),
        (2, "milk", None, "popular", []),
    ]


def test_recommend_subtracts_neighbours_of_disliked_item(database):
    database.insert_buyers(2, "tent stove")
    database.insert_buyers(2, "tent lamp")
    database.insert_buyers(6, "torch lamp")
    database.rebuild()
    database.insert_purchases(ann="tent")
    assert "lamp" in database.recommend("ann", fallback=False)

    database.insert_ratings("ann", torch=1)

    assert database.recommend("ann", fallback=False) == ["stove"]


def test_why_sums_to_score_and_matches_because(database):
    database.insert_buyers(5, "tent stove", on=1)
    database.insert_buyers(2, "mat stove")
    database.insert_buyers(2, "fan stove")
    database.insert_purchases(ann="tent mat")
    database.rebuild()
    database.insert_ratings("ann", fan=2)

    [stove], reasons = database.call("recommend", "ann"), database.call("why", "ann", "stove")

    assert [reason.item_id for reason in reasons] == ["tent", "mat", "fan"]
    assert stove.because == ["tent", "mat"]
    assert sum(reason.score for reason in reasons) == pytest.approx(stove.score)
    assert sum(abs(reason.share) for reason in reasons) == pytest.approx(1)
    assert database.call("why", "nobody", "stove") == []


def test_lists_accept_integer_and_uuid_ids(database):
    uuid_id = uuid.uuid4()
    database.insert_buyers(2, f"7 007 {uuid_id}")
    database.insert_order("7", customer_id="17850")
    database.insert_order("007", customer_id=str(uuid_id))
    database.rebuild()

    assert set(database.fetch_column("SELECT item_id FROM recsys.recommend(17850)")) == {"007", str(uuid_id)}
    assert set(database.recommend(uuid_id)) == {"7", str(uuid_id)}
    assert set(database.similar_to(uuid_id)) == {"7", "007"}
    assert database.fetch_column("SELECT item_id FROM recsys.why(17850, '007')") == ["7"]
    assert database.fetch_ids("why", uuid_id, 7) == ["007"]
    assert database.fetch_ids("why", 17850, uuid_id) == ["7"]


def test_recommend_handles_history_of_thousands_of_items(database):
    database.execute("""
        INSERT INTO recsys.purchases (customer_id, item_id, purchased_at)
        SELECT customer, n, timestamptz '2024-01-01' + n * interval '1 minute'
        FROM unnest('{ann,bob,cat}'::text[]) AS customer, generate_series(1, 3000) AS n
        WHERE customer <> 'cat' OR n < 2999
    """)
    database.update_settings(pair_window=5)
    database.rebuild()
    assert database.recommend("cat") == ["2999", "3000"]


def test_best_sellers_reflects_category_change_without_rebuild(database):
    database.insert_buyers(3, "tent")
    database.insert_buyers(2, "stove")
    database.upsert_items("stove", category="camping")
    database.rebuild()

    database.upsert_items("tent", category="camping", tags=["green", "green"])
    assert database.best_sellers(category="camping") == ["tent", "stove"]
    assert database.best_sellers(tag="green") == ["tent"]

    database.upsert_items("stove", category="cooking")
    assert database.best_sellers(category="camping") == ["tent"]


def test_best_sellers_scans_past_many_excluded_items(database):
    item_ids = [f"i{number:03}" for number in range(300)]
    database.insert_purchases(ann=" ".join(item_ids))
    database.rebuild()
    assert database.best_sellers(exclude=item_ids[:-3]) == item_ids[-3:]


def test_bought_together_uses_orders_and_counts_each_customer_once(database):
    database.insert_buyers(2, "tent pegs")
    for day in range(5):
        database.insert_purchases(ann="tent oddity", on=day)
    database.insert_purchases(bob="tent", cat="tent")
    database.insert_purchases(bob="mat", cat="mat", on=1)
    database.rebuild()

    assert database.fetch_ids("bought_together", "tent", fallback=False) == ["pegs"]
    assert [row.source for row in database.call("bought_together", "tent")] == ["together", "similar", "popular"]


def test_for_cart_reranks_by_history_and_excludes_owned_items(database):
    database.insert_buyers(4, "tent mat")
    database.insert_buyers(3, "tent stove")
    database.insert_buyers(3, "tent pegs")
    database.insert_buyers(2, "pan stove")
    database.insert_buyers(2, "rug mat")
    database.insert_purchases(ann="pan pegs")
    database.rebuild()

    assert database.fetch_ids("for_cart", ["tent"], n=1) == ["mat"]
    database.insert_events("ann", "ignore", "pegs")
    assert database.fetch_ids("for_cart", ["tent"], "ann", fallback=False) == ["stove", "mat"]


@pytest.mark.parametrize(
    "shared_columns",
    [{"creator": "Acme"}, {"tags": ["camping"]}, {"category": "Tents"}, {"title": "The folding chairs"}],
)
def test_similar_to_uses_content_for_new_item(database, shared_columns):
    database.insert_buyers(2, "old")
    database.insert_buyers(5, "milk")
    database.upsert_items("old", title="Chair", creator="ACME", tags=["camping", "green"], category="Tents")
    database.upsert_items("milk", title="The milk")
    database.rebuild()
    database.upsert_items("new", **shared_columns)

    assert [(row.item_id, row.source, row.because) for row in database.call("similar_to", "new")] == [
        ("old", "content", ["new"]),
        ("milk", "popular", []),
    ]


def test_similar_to_falls_back_to_category_before_global_best_sellers(database):
    tent_ids = [f"i{number:02}" for number in range(60)]
    database.insert_purchases(ann=" ".join(tent_ids))
    database.insert_buyers(5, "milk")
    database.upsert_items(" ".join([*tent_ids, "new"]), category="Tents")
    database.rebuild()

    rows = database.call("similar_to", "new", n=100)

    assert [row.item_id for row in rows] == [*tent_ids, "milk"]
    assert [row.source for row in rows] == ["content"] * 50 + ["popular"] * 11


def test_buy_again_ranks_due_items_first_and_omits_one_time_purchases(database):
    for week in range(4):
        database.insert_purchases(ann="milk", on=7 * week)
        database.insert_purchases(ann="bread", on=7 * week + 7)
        database.insert_purchases(bob="soap", cat="soap", on=7 * week)
    database.insert_purchases(ann="sofa sofa soap", bob="sofa", cat="sofa")
    database.rebuild()

    assert database.fetch_ids("buy_again", "ann") == ["milk", "soap", "bread"]
    database.insert_ratings("ann", milk=1)
    database.insert_events("ann", "ignore", "soap")
    assert database.fetch_ids("buy_again", "ann") == ["bread"]


def test_audience_ranks_customers_by_recommend_score(database):
    database.insert_buyers(4, "tent stove")
    database.insert_buyers(2, "mat stove")
    database.insert_purchases(ann="tent mat", bob="tent", cat="mat", dan="tent", eve="milk")
    database.rebuild()
    database.insert_events("dan", "dismiss", "stove")
    database.update_settings(popular_blend=0)

    audience = database.call("audience", "stove")

    assert [(row.customer_id, row.because) for row in audience] == [
        ("ann", ["tent", "mat"]),
        ("bob", ["tent"]),
        ("cat", ["mat"]),
    ]
    assert audience[0].score == pytest.approx(database.call("recommend", "ann")[0].score)


def test_audience_uses_content_for_new_item(database):
    database.insert_purchases(ann="tent", bob="milk")
    database.upsert_items("tent tarp", creator="Acme")
    database.rebuild()
    assert [row.customer_id for row in database.call("audience", "tarp")] == ["ann"]


def test_popular_blend_reorders_candidates_without_adding_any(database):
    database.insert_buyers(2, "tent stove")
    database.insert_buyers(2, "tent mat")
    database.insert_buyers(2, "mat")
    database.insert_buyers(4, "milk")
    database.insert_purchases(ann="tent")
    database.rebuild()

    database.update_settings(popular_blend=0)
    assert database.recommend("ann", fallback=False) == ["stove", "mat"]
    database.update_settings(popular_blend=1)
    assert database.recommend("ann", fallback=False) == ["mat", "stove"]


def test_unsold_available_items_rank_last_and_are_not_best_sellers(database):
    database.insert_purchases(ann="tent")
    database.upsert_items("hat", category="Hats", available=True)
    database.upsert_items("cap", category="Hats")
    database.rebuild()
    assert database.recommend("bob") == ["tent", "hat"]
    assert (database.recommend("ann", category="Hats"), database.best_sellers()) == (["hat"], ["tent"])


def test_buy_again_ranks_just_bought_item_last(database):
    database.insert_purchases(ann="oil salt", on=0)
    database.insert_purchases(ann="oil salt", on=100)
    database.insert_purchases(ann="oil", on=200)
    assert database.fetch_ids("buy_again", "ann") == ["salt", "oil"]


def test_recommend_excludes_owned_items_beyond_history_size(database):
    database.update_settings(history_size=2, hide_dormant=False)
    database.upsert_items("red blue", group_id="shirt")
    database.insert_buyers(2, "tent lamp blue old new")
    database.insert_buyers(2, "old trap")
    database.insert_purchases(ann="old red", on=0)
    database.insert_purchases(ann="tent", on=1)
    for day in range(2, 22):
        database.insert_purchases(ann="milk", on=day)
    database.rebuild()
    database.insert_events("ann", "view", "old", on=21)

    assert {row.item_id: row.because for row in database.call("recommend", "ann")} == {
        "lamp": ["tent"],
        "new": ["tent"],
        "trap": [],
    }
    assert "old" in database.recommend("ann", include_owned=True)
    assert "ann" not in [row.customer_id for row in database.call("audience", "blue")]
