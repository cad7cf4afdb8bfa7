"""End-to-end tests of the staff pages in Chromium."""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.integration.web.conftest import SCRIPT_TAG, TOKEN
from tests.support.cluster import require_package
from tests.support.experiment_simulation import simulate_daily_results
from tests.support.tls_proxy import start_tls_proxy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    require_package(executable := shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        yield browser


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(request, browser, camping_database, start_server):
    base_url, browser_messages = str(start_server(camping_database.conninfo, "--allow-writes").base_url), []
    with browser.new_context(viewport={"width": request.param, "height": 800}) as context:
        page = context.new_page()
        page.goto(base_url)
        page.on("console", lambda message: browser_messages.append(message.text))
        page.on("dialog", lambda dialog: browser_messages.append(dialog.message))
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert [message for message in browser_messages if "status of 422" not in message] == []


def expect_undo_focused(page):
    undo = page.locator("#notice").get_by_text("Undo")
    expect(undo).to_be_focused()
    expect(undo).to_be_in_viewport()


def run_search(page, section, label, text):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=section).click()
    page.get_by_role("searchbox", name=label).fill(text)
    page.keyboard.press("Enter")
    page.wait_for_url("**q=*")


def test_overview_shows_builds_and_best_sellers(page):
    expect(page.locator(".bars a")).to_contain_text(["Tent"])
    expect(page.locator("#health")).to_contain_text("healthy")
    expect(page.get_by_role("cell", name="Rebuild")).to_be_visible()


def test_customer_page_filters_explains_rates_dismisses_and_undoes(page, camping_database):
    run_search(page, "Customers", "Customer", "an")
    page.get_by_role("link", name="ann", exact=True).click()
    personalized_titles = page.locator("#recommended .card:not(.fallback) h3")
    stove = page.locator("#recommended [data-item=stove]")
    expect(personalized_titles).to_have_count(4)
    expect(page.locator("#recommended .fallback").first).to_contain_text("Like title or category")

    stove.get_by_text("Recommended because you bought Tent").press("Enter")
    expect(stove.get_by_text("100.0%")).to_be_visible()

    page.get_by_label("Product line").select_option("Camping")
    page.get_by_role("button", name="Show").click()
    expect(personalized_titles).to_have_count(3)

    for button in ("Not interested", "5 stars"):
        stove.get_by_role("button", name=button).click()
        expect(personalized_titles).to_have_count(2)
        expect_undo_focused(page)
        page.keyboard.press("Enter")
        expect(personalized_titles).to_have_count(3)
    assert not camping_database.execute("SELECT FROM recsys.ratings UNION ALL SELECT FROM recsys.events")

    tent = page.locator("#purchases [data-item=tent]")
    tent.get_by_role("button", name="This was a gift").click()
    expect(personalized_titles).to_have_count(0)
    tent.get_by_role("button", name="Not a gift").click()
    tent.get_by_role("button", name="4 stars").click()
    expect(tent.get_by_role("button", pressed=True)).to_have_accessible_name("4 stars: Tent")
    expect_undo_focused(page)
    tent.get_by_role("button", name="Remove the rating").click()
    expect(tent.get_by_role("button", pressed=True)).to_have_count(0)

    page.get_by_label("Subject").select_option("Light")
    page.get_by_role("button", name="Show").click()
    expect(personalized_titles).to_have_text(["Lamp"])


def test_product_page_shows_counts_pins_and_blocks(page):
    run_search(page, "Products", "Product", "TEN")
    page.get_by_role("link", name="Tent", exact=True).click()
    stove = page.locator("#similar [data-item=stove]")
    expect(stove).to_contain_text("4 customers bought both")

    page.locator("#similar [data-item=map]").get_by_role("button", name="Pin").click()
    expect(page.locator("#together h3").first).to_have_text("Map")
    stove.get_by_role("button", name="Block here").click()
    expect(stove).to_have_count(0)
    expect_undo_focused(page)
    page.locator("#rules").get_by_role("button", name=re.compile("End.*block Stove")).click()
    expect(stove).to_be_visible()
    page.locator("#together").get_by_role("button", name="Unpin").click()
    expect(page.get_by_text("Pinned", exact=True)).to_have_count(0)

    page.get_by_role("link", name="Block everywhere").click()
    expect(page.get_by_role("heading", name="Block Tent everywhere?")).to_be_visible()
    page.get_by_role("button", name="Block everywhere").click()
    expect(page.locator("#notice")).to_contain_text("Blocked: Tent")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("removed")
    page.go_back()
    page.reload()
    expect(page.locator("#notice")).to_have_count(0)


def test_rules_page_adds_ends_and_resumes_rule(page, camping_database):
    page.get_by_role("link", name="Rules").click()
    page.get_by_role("link", name="Add a rule").click()
    page.get_by_label("Action").select_option("boost")
    page.get_by_role("button", name="Add the rule").click()
    expect(page.get_by_role("alert")).to_contain_text("Give a product or a category")
    page.get_by_label("Or a category").fill("clothes")
    page.get_by_label("Last day").fill("2099-12-24")
    page.keyboard.press("Enter")

    rule = page.locator("[data-rule]")
    expect(rule).to_contain_text(re.compile(r"Boost the category clothes.*In force.*24 Dec 2099", re.DOTALL))
    rule.get_by_role("button", name="End").click()
    expect(rule).to_contain_text("Ended")
    rule.get_by_role("button", name="Resume").click()
    expect(rule).to_contain_text("In force")


def test_cart_page_adds_and_removes_items(page):
    suggested = page.locator("#suggested .card:not(.fallback) h3")
    run_search(page, "Cart", "Product to add", "kite")
    expect(page.locator("#matches")).to_be_in_viewport()
    page.locator("#matches").get_by_role("link", name="Add Kite").click()
    expect_undo_focused(page)
    expect(suggested).to_have_text([SCRIPT_TAG])

    page.get_by_role("link", name=f"Add {SCRIPT_TAG}").click()
    page.get_by_role("link", name="Add Tent").click()
    expect(page.locator("#cart > [data-item]")).to_have_count(3)
    expect(suggested).to_contain_text(["Stove"])
    page.get_by_role("link", name="Remove Tent").click()
    expect(suggested).to_have_count(0)


def test_cart_persists_across_pages_and_applies_customer(page):
    for name in ("Stove", "Map"):
        run_search(page, "Products", "Product", name)
        page.get_by_role("link", name=name, exact=True).click()
        page.get_by_role("link", name="Add to the cart").click()
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="Cart", exact=True).click()
    expect(page.locator("#cart > [data-item]")).to_have_count(2)
    expect(page.locator("#suggested [data-item=tent]")).to_be_visible()

    page.get_by_label("View as customer").fill("ann")
    page.keyboard.press("Enter")

    expect(page.locator("#suggested [data-item=tent]")).to_have_count(0)
    expect(page.locator("#cart > [data-item]")).to_have_count(2)


def test_product_page_shows_image_and_shop_link(page, camping_database):
    camping_database.upsert_items("tent", url="https://shop.example/tent", image_url="https://shop.example/tent.svg")
    image = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
    page.route("https://shop.example/**", lambda route: route.fulfill(body=image, content_type="image/svg+xml"))

    page.goto(f"{page.url}product?id=tent")

    expect(page.locator(".product img")).to_have_js_property("naturalWidth", 7)
    expect(page.get_by_role("link", name="View in the shop")).to_have_attribute("href", "https://shop.example/tent")


def test_sign_in_behind_tls_proxy_returns_to_requested_page(browser, camping_database, start_server):
    port = start_server(camping_database.conninfo, "--allow-writes").base_url.port
    with start_tls_proxy(port) as base_url, browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(f"{base_url}/customer?id=ann")
        page.get_by_label("Token").fill(f"http://127.0.0.1:{port}/?token={TOKEN}")
        page.keyboard.press("Enter")

        expect(page).to_have_url(f"{base_url}/customer?id=ann")
        assert [cookie["secure"] for cookie in context.cookies()] == [True]
        page.get_by_role("button", name="Not interested: Stove").click()
        expect_undo_focused(page)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.fixture(scope="module")
def axe_script(tmp_path_factory):
    require_package(shutil.which("npm"), "npm")
    directory = tmp_path_factory.mktemp("axe")
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", directory, "axe-core@4.14.2"], check=True)
    return (directory / "node_modules/axe-core/axe.min.js").read_text()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_pages_have_no_serious_accessibility_violations(
    browser, camping_database, start_server, axe_script, width, scheme
):
    columns = "customer_id, item_id, order_id, quantity, purchased_at"
    camping_database.execute(f"CREATE TABLE purchases_backup AS SELECT {columns} FROM recsys.purchases")
    simulate_daily_results(camping_database.connection, 1, lift=0.5, holdout=0.5, customers=1000, days=3)
    camping_database.execute(f"INSERT INTO recsys.purchases ({columns}) TABLE purchases_backup")
    camping_database.execute("UPDATE recsys.experiments SET stopped_at = '2024-01-04'")
    camping_database.insert_rule("pin", "nothing", for_item_id="tent")
    camping_database.insert_events("ann", "dismiss", "map")
    camping_database.insert_ratings("ann", tent=4)
    base_url = start_server(camping_database.conninfo, "--allow-writes").base_url
    paths = [
        "/rules",  # Not yet authenticated, so this is the sign-in page.
        f"/?token={TOKEN}",
        "/customers?q=a",
        "/customer?id=ann&action=dismiss&item=map",
        "/products?q=tent",
        "/product?id=tent&q=map",
        "/product?id=nothing",
        "/cart?item=tent&item=x&q=map&changed=tent",
        "/rules",
        "/rules/new",
        "/experiments",
        "/experiment?name=trial+1",
    ]
    with browser.new_context(viewport={"width": width, "height": 800}, color_scheme=scheme) as context:
        page = context.new_page()
        for path in paths:
            assert page.goto(f"{base_url}{path}").status < 500
            page.evaluate(f"{axe_script}; document.querySelectorAll('details').forEach(element => element.open = true)")
            violations = page.evaluate("axe.run()")["violations"]
            serious_violations = [
                (path, violation["id"], violation["nodes"][0]["html"])
                for violation in violations
                if violation["impact"] in ("serious", "critical")
            ]
            assert serious_violations == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
