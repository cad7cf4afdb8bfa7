import re

from tests.integration.web.conftest import SCRIPT_TAG
from tests.support.experiment_simulation import simulate_daily_results


def test_api_records_impressions_clicks_and_returns(camping_database, start_server):
    client = start_server(camping_database.conninfo, "--allow-writes")
    camping_database.execute("SELECT recsys.start_experiment('test', 'home', 0.99999, 'none')")
    params = {"lists": ["recommend"], "customer_id": 7, "placement": "home"}
    assert client.get("/api/v1/page", params=params).json() == {"recommend": []}

    rows = [{"customer_id": 7, "placement": "home", "item_ids": ["tent"]}]
    [impression_id] = client.post("/api/v1/impressions", json={"rows": rows}).json()["impression_ids"]
    clicks = [{"impression_id": impression_id, "item_id": "tent"}] * 2
    assert client.post("/api/v1/clicks", json={"rows": clicks}).json() == {"stored": 1}
    camping_database.insert_order("tent mat", "7", order_id="1", on=None)

    assert client.post("/api/v1/record_return", json={"order_id": 1, "item_id": "mat"}).json() == {"returned": 1}
    assert client.post("/api/v1/cancel_order", json={"order_id": 1}).json() == {"was_stored": True}
    assert client.get("/api/v1/arm", params={"name": "test", "customer_id": 7}).json() == {"arm": "control"}
    assert client.get("/api/v1/experiment_results", params={"name": "test"}).json()[0]["control"] == 1
    assert client.get("/api/v1/placement_report").json()[0]["clicks"] == 1


def test_experiment_pages_show_verdict_charts_and_funnels(database, start_server):
    *_, (*_, revenue) = simulate_daily_results(database.connection, 1, lift=0.5, holdout=0.5, customers=3000, days=5)
    database.execute("UPDATE recsys.experiments SET stopped_at = started_at + interval '5 days'")
    database.execute("SELECT recsys.start_experiment(%s, %s)", SCRIPT_TAG, SCRIPT_TAG)
    client = start_server(database.conninfo, "--timeout=20")

    list_page = client.get("/experiments").text
    new_page, stopped_page = (client.get(url).text for url in re.findall(r'href="(/experiment\?.*?)"', list_page))

    assert (revenue.verdict.partition(", and it")[0] in stopped_page, stopped_page.count("<polygon")) == (True, 3)
    assert "too little data" in new_page
    assert "Attributed sales" in list_page
    assert "<script" not in list_page + new_page
    assert client.get("/experiment?name=nothing").status_code == 404


def test_pages_and_api_give_revenue_by_currency(database, start_server):
    database.execute("""
        SELECT recsys.start_experiment('test', 'home', 0.5, started_at => now() - interval '1 hour');
        SELECT recsys.record_click(recsys.record_impression(id, 'home', '{tent}'), 'tent')
        FROM generate_series(1, 10) AS id;
        INSERT INTO recsys.purchases (customer_id, item_id, purchased_at, amount, currency)
        SELECT id, 'tent', now(), amount, currency
        FROM generate_series(1, 10) AS id, (VALUES (10, 'USD'), (1500, 'JPY')) AS prices (amount, currency)
    """)
    client = start_server(database.conninfo, "--timeout=20")

    assert (
        re.findall(r"<dd>([\d,.]+ \w+)", client.get("/experiment?name=test").text) == ["1,500.00 JPY", "10.00 USD"] * 2
    )
    assert re.findall(r"revenue: <b>(.*?)<", client.get("/experiments").text) == ["15,000.00 JPY", "100.00 USD"]
    assert [row["control_observed"] for row in client.get("/api/v1/experiment_revenue?name=test").json()] == [1500, 10]
    assert [row["currency"] for row in client.get("/api/v1/placement_revenue").json()] == ["JPY", "USD"]
