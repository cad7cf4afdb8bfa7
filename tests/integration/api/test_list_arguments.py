"""The arguments among, categories, tags, skip and customer_id, category paths, and group ids used as item ids."""

import json
import uuid

import psycopg
import pytest

from recsys import Repository


@pytest.fixture(autouse=True)
def _build_model(database):
    for buyer_count, item in [(7, "gin"), (6, "wine"), (5, "red"), (4, "blue"), (3, "tonic"), (2, "lime")]:
        database.insert_buyers(buyer_count, f"glass {item}")
    database.insert_purchases(ann="glass")
    database.upsert_items("gin", category="Alcohol > Spirits", tags=["gift", "dry"])
    database.upsert_items("wine", category="Gifts, Alcohol", tags=["gift"])
    database.upsert_items("tonic", category="Soft drinks", other_categories=["Bar>Mixers", "Épicerie"], tags=["dry"])
    database.upsert_items("lime", category="Alcohol-free")
    database.upsert_items("red blue", group_id="shirt", category="Clothing > Tshirts")
    database.rebuild()


@pytest.fixture(params=["recommend", "similar_to", "bought_together", "for_cart", "best_sellers"])
def fetch_list(request, database):
    arguments = {"recommend": ["ann"], "for_cart": [["glass"]], "best_sellers": []}.get(request.param, ["glass"])
    return lambda exclude=(), **options: database.fetch_ids(
        request.param, *arguments, exclude=["glass", *exclude], **options
    )


def test_filter_arguments_apply_before_limit(fetch_list):
    assert fetch_list(among=["lime", "blue", "nothing", None], n=2) == ["blue", "lime"]
    assert fetch_list(among=["shirt"]) == ["red"]
    assert fetch_list(among=[]) == []
    assert fetch_list(categories=["clothing", "BAR > mixers"]) == ["red", "tonic"]
    assert fetch_list(categories=["clothing", "alcohol"], category="gifts") == ["wine"]
    assert fetch_list(categories=[]) == []
    assert fetch_list(tags=["gift", "dry"]) == fetch_list(tags=["gift"], tag="dry") == ["gin"]
    assert fetch_list(category="ALCOHOL") == ["gin", "wine"]
    assert fetch_list(category="Gifts, Alcohol") == ["wine"]
    assert fetch_list(category="éPICERIE") == ["tonic"]
    assert fetch_list(category="Spirits") == []
    assert fetch_list(exclude=["shirt", "gin"]) == ["wine", "tonic", "lime"]


def test_skip_paginates_across_sources(database):
    database.insert_buyers(9, "bread")
    database.rebuild()
    all_rows = database.call("recommend", "ann")
    assert {row.source for row in all_rows} == {"similar", "popular"}
    for skip in range(8):
        assert database.call("recommend", "ann", n=2, skip=skip) == all_rows[skip : skip + 2]
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"^skip "):
        database.recommend("ann", skip=-1)


@pytest.mark.parametrize("customer_id", ["bob", 17850, uuid.uuid4()])
def test_customer_id_excludes_owned_and_dismissed_items(database, customer_id):
    database.insert_order("gin blue", customer_id=str(customer_id))
    database.insert_events(str(customer_id), "dismiss", "wine")
    for function in ("similar_to", "bought_together"):
        assert database.fetch_ids(function, "glass", customer_id=customer_id) == ["tonic", "lime"]
    assert database.best_sellers(customer_id=customer_id, include_owned=True, n=3) == ["glass", "red", "gin"]


def test_similar_to_keeps_leading_zeros_with_mixed_id_types(database):
    database.insert_buyers(2, "007 bond")
    database.insert_buyers(2, "7 seas")
    database.rebuild()
    query = "SELECT item_id FROM recsys.similar_to({}, 1, customer_id => {})"
    assert database.fetch_value(query.format("'007'", 1)) == "bond"
    assert database.fetch_value(query.format(7, "'ann'")) == "seas"


def test_repository_and_cli_accept_list_arguments(database, cli):
    options = {
        "among": ["gin", "wine", "tonic"],
        "categories": ["alcohol", "bar"],
        "tags": ["dry"],
        "placement": "home",
    }
    repository = Repository(database.connection)
    assert [row.item_id for row in repository.similar_to("glass", skip=1, **options)] == ["tonic"]
    assert [row.item_id for row in repository.best_sellers(customer_id="ann", n=1)] == ["red"]
    assert [row.item_id for row in repository.campaign(["ann"], **options)] == ["gin", "tonic"]

    database.insert_purchases(bob="gin")
    flags = "--among gin --among wine --among tonic --categories alcohol --categories bar --tags dry --customer bob"
    output = cli("similar", "glass", *flags.split(), "--format=json").out
    assert [row["item_id"] for row in json.loads(output)] == ["tonic"]


def test_category_rule_covers_subcategories_and_most_specific_wins(database):
    database.insert_rule("block", category="alcohol")
    assert database.recommend("ann") == ["red", "tonic", "lime"]

    database.insert_rule("boost", category="Bar > Mixers", strength=10)
    database.insert_rule("bury", category="bar", strength=10)
    assert database.recommend("ann") == ["tonic", "red", "lime"]


def test_group_id_resolves_to_its_variants(database):
    assert database.call("similar_to", "shirt", n=1)[0][1::3] == ("glass", "similar")
    assert {"red", "blue"}.isdisjoint(database.similar_to("shirt") + database.fetch_ids("for_cart", ["shirt"]))
    assert database.fetch_ids("why", "ann", "shirt") == ["glass"]
    assert "ann" in [row.customer_id for row in database.call("audience", "shirt", 100)]

    database.insert_events("visitor", "view", "shirt")
    database.insert_events("ann", "dismiss", "shirt")
    assert (database.recommend("visitor", fallback=False), "red" in database.recommend("ann")) == (["glass"], False)
    database.insert_purchases(bob="blue")
    database.insert_events("bob", "ignore", "shirt")
    assert database.recommend("bob", fallback=False) == []

    database.insert_rule("pin", "shirt", for_item_id="lime")
    database.insert_rule("pin", "lime", for_item_id="shirt")
    assert (database.similar_to("lime", n=1), database.similar_to("blue", n=1)) == (["red"], ["lime"])
    database.insert_rule("block", "shirt")
    assert {"red", "blue"}.isdisjoint(database.similar_to("lime") + database.best_sellers())


def test_item_id_takes_precedence_over_equal_group_id(database):
    database.upsert_items("red blue", group_id="gin")
    assert database.recommend("ann", among=["gin"]) == ["gin"]
    assert database.recommend("ann", exclude=["gin"], n=2) == ["red", "wine"]
    database.insert_rule("block", "gin")
    assert database.recommend("ann", n=2) == ["red", "wine"]


def test_audience_applies_rules_and_availability(database):
    def is_ann_in_audience(item):
        return "ann" in [row.customer_id for row in database.call("audience", item, 100)]

    database.insert_rule("block", "gin")
    database.insert_rule("block", "wine", for_item_id="glass")
    database.upsert_items("tonic red", available=False)
    items = ["gin", "wine", "tonic", "red", "blue", "lime"]
    assert [item for item in items if is_ann_in_audience(item)] == ["blue", "lime"]


def test_recommend_why_and_audience_return_same_score(database):
    database.insert_rule("boost", "lime", strength=1.5)
    [row] = database.call("recommend", "ann", among=["lime"])
    [prospect] = [member for member in database.call("audience", "lime", 100) if member.customer_id == "ann"]
    assert sum(reason.score for reason in database.call("why", "ann", "lime")) == pytest.approx(row.score)
    assert prospect.score == pytest.approx(row.score)
