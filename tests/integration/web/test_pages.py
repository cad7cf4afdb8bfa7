"""Tests of the HTML pages over HTTP, without a browser."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.web.conftest import SCRIPT_TAG, SPECIAL_CHARACTER_ID
from tests.support.database import to_timestamp


def test_pages_escape_stored_text(camping_database, start_server):
    client = start_server(camping_database.conninfo, "--allow-writes")
    camping_database.insert(
        "purchases", customer_id=SCRIPT_TAG, item_id=SPECIAL_CHARACTER_ID, purchased_at="12000-01-01"
    )
    camping_database.insert_rule("pin", SPECIAL_CHARACTER_ID, for_item_id="kite", note=SCRIPT_TAG)
    pages = [
        client.get("/"),
        client.get("/product", params={"id": SPECIAL_CHARACTER_ID, "q": SCRIPT_TAG}),
        client.get("/product", params={"id": "kite"}),
        client.get("/rules"),
        client.get("/rules/new", params={"item": SPECIAL_CHARACTER_ID, "return_to": SPECIAL_CHARACTER_ID}),
        client.get("/products", params={"q": "script"}),
        client.get("/cart", params={"item": SPECIAL_CHARACTER_ID}),
        client.get("/customers", params={"q": "<"}),
        client.get("/customer", params={"id": SCRIPT_TAG, "action": "dismiss", "item": SPECIAL_CHARACTER_ID}),
    ]
    for page in pages:
        assert (page.status_code, "&lt;script&gt;" in page.text) == (200, True)
        assert not re.search("<script|javascript:|(src|href)=.(https?:)?//", page.text)


def test_form_post_requires_csrf_token_and_same_origin(camping_database, start_server):
    client = start_server(camping_database.conninfo, "--allow-writes")
    csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/customer?id=ann").text)[1]
    form = {"id": "ann", "action": "dismiss", "item": "map"}

    assert client.post("/customer", data=form).status_code == 403
    cross_origin = client.post("/customer", data=form | {"csrf": csrf}, headers={"Sec-Fetch-Site": "same-site"})
    assert (cross_origin.status_code, camping_database.execute("TABLE recsys.events")) == (403, [])
    assert client.post("/customer", data=form | {"csrf": csrf}).status_code == 303


def test_read_only_pages_omit_forms_and_name_allow_writes(camping_database, start_server):
    client = start_server(camping_database.conninfo)
    for path in ("/customer?id=ann", "/product?id=tent", "/rules"):
        text = client.get(path).text
        assert ('method="post"' in text, "--allow-writes" in text) == (False, True)


def test_empty_database_pages_suggest_load_command(database, start_server):
    client = start_server(database.conninfo)
    for path in ("/", "/customers", "/products", "/cart"):
        assert re.search(
            rf"recsys --db \S+host=[^<]*dbname={database.connection.info.dbname}\S* load FILE", client.get(path).text
        )
    assert "at most 50" in client.get("/cart", params={"item": [*range(51)]}).text


class PageClient:
    """Wraps an HTTP client to read pages as text and submit forms with the CSRF token."""

    def __init__(self, client):
        self.client = client
        self.csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/rules/new").text)[1]

    def get_text(self, path, **parameters):
        return extract_text(self.client.get(path, params=parameters or None))

    def post_form(self, path, **fields):
        return self.client.post(path, data=fields | {"csrf": self.csrf}, follow_redirects=True)

    def search_products(self, query, **parameters):
        response = self.client.get("/products", params={"q": query, **parameters})
        return re.findall(r'data-item="(.*?)"', response.text)


def extract_text(response):
    return " ".join(html.unescape(re.sub("<.*?>", "", response.text.partition("<main")[2], flags=re.DOTALL)).split())


@pytest.fixture
def page_client(create_role, camping_database, start_server):
    camping_database.execute("SELECT recsys.grant_role(%s, 'app')", role := create_role())
    return PageClient(start_server(camping_database.get_role_conninfo(role), "--allow-writes"))


def test_form_posts_are_idempotent_and_stale_notices_are_hidden(camping_database, page_client):
    posts = [
        ("/customer", {"id": "ann", "action": "rate", "item": "map", "stars": 4}),
        ("/customer", {"id": "ann", "action": "dismiss", "item": "lamp"}),
        ("/customer", {"id": "ann", "action": "ignore", "item": "tent"}),
        ("/rules/new", {"action": "pin", "item": "map", "for_item": "tent", "return_to": "tent"}),
    ]
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda post: page_client.post_form(post[0], **post[1]), sorted(posts * 2, key=str)))

    for table, expected_count in {"ratings": 1, "events": 2, "rules": 1}.items():
        assert camping_database.fetch_value(f"SELECT count(*) FROM recsys.{table}") == expected_count
    assert all("Undo" in extract_text(page) for page in pages)
    camping_database.execute("DELETE FROM recsys.ratings; DELETE FROM recsys.events; DELETE FROM recsys.rules")
    assert not any('id="notice"' in page_client.client.get(page.url).text for page in pages)


def test_undo_restores_earlier_rating_and_clear_removes_it(camping_database, page_client, cli):
    camping_database.insert_ratings("ann", map=2, lamp=3)
    rate_response = page_client.post_form("/customer", id="ann", action="rate", item="map", stars=5)

    undo_response = page_client.post_form("/customer", **dict(rate_response.url.params) | {"action": "unrate"})

    assert "The earlier rating of 2 stars counts again: Map" in extract_text(undo_response)
    clear_response = page_client.post_form("/customer", id="ann", action="clear", item="map")
    assert "Rating removed: Map" in extract_text(clear_response)
    assert cli("rate", "ann", "lamp", "--undo").out == "Removed.\n"
    assert camping_database.execute("TABLE recsys.ratings") == []


def test_customer_history_marks_returns_and_paginates(camping_database, page_client):
    camping_database.insert_purchases(ann="boots", quantity=-1, on=1)
    camping_database.insert_ratings("ann", map=1)
    camping_database.insert_events("ann", "dismiss", " ".join(f"thing{number}" for number in range(60)))

    page = page_client.get_text("/customer", id="ann", page=9, dismissed_page=4)

    assert re.search("Boots ?Bought 1 Jan 2024, and returned", page)
    assert (page.count("This was a gift"), page.count("Allow it again"), "Page 4 of 4" in page) == (1, 15, True)


def test_explanation_lists_positive_and_negative_contributions(camping_database, page_client):
    history_ids = " ".join(f"thing{number}" for number in range(9))
    camping_database.insert_buyers(3, f"{history_ids} map prize")
    camping_database.insert_purchases(dan=history_ids)
    camping_database.insert_ratings("dan", map=1)
    camping_database.rebuild()

    explanation = re.search(r"Item prize (Recommended because.*?) ☆", page_client.get_text("/customer", id="dan"))[1]

    assert "and 8 more, with 1 against" in explanation
    assert re.search(r"Map[\d.]+% against", explanation)
    assert sum(map(float, re.findall(r"(?:thing\d|Map)([\d.]+)%", explanation))) == pytest.approx(100, abs=0.5)


def test_recommendations_are_sorted_and_paginated(camping_database, page_client):
    camping_database.execute(
        "INSERT INTO recsys.items (item_id, price, available) SELECT n, 100 + n, TRUE FROM generate_series(1, 20) n"
    )

    pages = [
        page_client.client.get("/customer", params={"id": "ann", "sort": "dearest", "list_page": n}).text
        for n in (1, 2)
    ]

    item_ids = [id for page in pages for id in re.findall(r'class="card.*?data-item="(.*?)"', page)]
    assert item_ids[:20] == [str(number) for number in range(20, 0, -1)]


def test_product_search_normalizes_text_and_paginates(camping_database, page_client):
    titles = [
        "ÉCLAIR au café",
        "Teacup",
        "Knives",
        "ЧАЙНИК Ёлка",
        "Straße Søren",
        "ΟΔΌΣ",
        "緑茶ポット",
        "Children's t-shirts",
    ]
    queries = ["eclair CAFÉ", "teacups", "knive", "чайник елка", "STRASSE soren", "οδος", "茶", "childrens shirt"]
    for number, title in enumerate(titles):
        camping_database.insert("items", item_id=f"t{number}", title=title)
    camping_database.execute(
        "INSERT INTO recsys.items (item_id, title) SELECT n, 'Camping thing' FROM generate_series(1, 2100) AS n"
    )
    camping_database.upsert_items("tent", title="Camping tent")

    assert [page_client.search_products(query) for query in queries] == [
        [f"t{number}"] for number in range(len(titles))
    ]
    assert [page_client.search_products(query) for query in ("'\\ & !", "%")] == [[], []]
    assert page_client.search_products("camping")[0] == "tent"
    assert len(page_client.search_products("camping", page=2)) == 24
    assert "More products match" in page_client.get_text("/products", q="camping")
    assert "1 product, best sellers first. " in page_client.get_text("/products", q="teacup")


def test_customer_search_ignores_case_and_links_merge_target(camping_database, page_client):
    camping_database.insert_purchases(**{"JaNe@Example.com": "tent", "cookie": "map"})
    camping_database.execute("SELECT recsys.merge_customers('cookie', 'ann')")

    assert "JaNe@Example.com" in page_client.get_text("/customers", q="jane")
    assert "cookie was merged into ann" in page_client.get_text("/customers", q="COOK")
    assert 'href="/customer?id=ann"' in page_client.client.get("/customer?id=cookie").text


def test_unknown_id_returns_404_with_link_and_creates_no_rule(camping_database, page_client):
    product, customer = page_client.client.get("/product?id=tnet"), page_client.client.get("/customer?id=nobody")

    assert (product.status_code, 'href="/products?q=tnet"' in product.text) == (404, True)
    assert (customer.status_code, "Find a customer" in customer.text) == (404, True)
    assert "no product “tnet”" in extract_text(page_client.post_form("/rules/new", action="block", item="tnet"))
    assert "No such product" in page_client.get_text("/cart", item="tnet")
    assert "lacks a usable “page”" in page_client.get_text("/products", page="x")
    assert not camping_database.execute("TABLE recsys.rules")


def test_rule_pages_explain_ineffective_rules(camping_database, page_client):
    camping_database.upsert_items("map", available=False)
    camping_database.insert_rule("block", "lamp")
    camping_database.insert_rule("block", "tent", for_item_id="socks")
    camping_database.insert_rule("bury", category="Camping", starts_at=to_timestamp(20_000))
    causes = {"map": "is unavailable", "lamp": "is blocked", "socks": "are blocked from each other"}

    for item, cause in causes.items():
        page = extract_text(
            page_client.post_form("/rules/new", action="pin", item=item, for_item="tent", return_to="tent")
        )
        assert re.search(f"stored, but has no effect, since the [a-z ]+ {cause}", page)

    assert "Bury the category Camping by 2 times Yet to start From 4 Oct 2078" in page
    page_client.post_form("/rules/new", action="boost", category="Boats", last_day="2099-01-31")
    assert "Nothing that can be shown is in this category. Last day 31 Jan 2099" in page_client.get_text("/rules")


def test_overview_reports_model_health(camping_database, start_server):
    camping_database.insert_purchases(dan="tent", on=None)
    camping_database.execute("UPDATE recsys.purchases SET purchased_at = now()")
    camping_database.rebuild()
    page = extract_text(start_server(camping_database.conninfo).get("/"))
    assert "All is well" in page
    assert "Items lamp and stove: 4 orders" in page

    camping_database.insert_purchases(dan="map")
    camping_database.execute("UPDATE recsys.pending SET written_at = now() - interval '19 hours 5 minutes'")
    assert "Changes have waited for 19 hours" in extract_text(start_server(camping_database.conninfo).get("/"))


def test_shared_buyer_counts_include_variants_and_guests_and_mark_lower_bounds(camping_database, page_client):
    camping_database.upsert_items("stove lamp", group_id="heat")
    camping_database.insert_order("tent lamp")
    camping_database.insert_purchases(ann="stove", on=1)
    camping_database.execute(
        "INSERT INTO recsys.purchases (customer_id, item_id, order_id) "
        "SELECT n, unnest('{boots, socks}'::text[]), n FROM generate_series(1, 2600) n"
    )
    camping_database.insert_order("boots tent", "1")
    camping_database.rebuild()

    page = page_client.get_text("/product", id="tent")

    assert re.findall(r"Item (?:stove|lamp) (\d+ customers bought both(?: in one order)?)", page) == [
        "5 customers bought both in one order",
        "6 customers bought both",
    ]
    assert re.search(r"Item boots [\w ]*2 customers bought both", page)
    assert "Item socks At least 500 customers bought both" in page_client.get_text("/product", id="boots")


@pytest.mark.slow
def test_shared_buyer_counts_match_reference_query_on_online_retail(database, cli, start_server, data_directory):
    cli("load", data_directory / "online-retail/online-retail.csv.gz")
    cli("rebuild")
    client = start_server(database.conninfo)
    database.execute("""CREATE TABLE sales AS
        SELECT DISTINCT item_id, coalesce(customer_id, 'guest ' || order_id) AS buyer, order_id
        FROM recsys.purchases WHERE quantity > 0; CREATE INDEX ON sales (item_id); ANALYZE sales""")
    reference_query = """SELECT count(DISTINCT buyer) AS customer_count,
        count(DISTINCT buyer) FILTER (WHERE a.order_id = b.order_id) AS same_order_count
        FROM sales AS a INNER JOIN sales AS b USING (buyer) WHERE a.item_id = %s AND b.item_id = %s"""
    sample_query = "SELECT item_id FROM recsys.item_stats ORDER BY buyers < 800, hashtext(item_id) LIMIT 200"

    for item in database.fetch_column(sample_query):
        page = client.get("/product", params={"id": item}).text
        [expected] = database.execute(reference_query, item, item)
        assert f"<b>{expected.customer_count:,} customer" in re.search('id="buyers">.*', page)[0]
        cards = re.findall(r'data-item="([^"]*)">(?:(?!data-item).)*?class="reason">(.*?)</p>', page, re.DOTALL)
        assert len(cards) == 12
        for other_id, caption in cards:
            [expected] = database.execute(reference_query, item, other_id)
            displayed_count = int(re.sub(r"\D", "", caption) or 0)
            assert displayed_count == (
                expected.same_order_count if "both in one order" in caption else expected.customer_count
            )
            assert "none in one order" not in caption or expected.same_order_count == 0
