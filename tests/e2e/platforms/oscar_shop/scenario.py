"""Run by test_oscar.py, in a separate process because Django can be set up only once."""

import os
import subprocess
import sys
from types import SimpleNamespace

from django.contrib.auth.models import AnonymousUser
from django.db import connection
from oscar.apps.basket.models import Basket
from oscar.apps.catalogue.models import Product
from oscar.apps.catalogue.reviews.models import ProductReview
from oscar.apps.order.models import Line, Order
from oscar.apps.partner.strategy import Default

from recsys.django import shop
from tests.e2e.platforms.oscar_shop.retail import seed_shop
from tests.support.docs import extract_snippets


def run_cli(*command):
    subprocess.run([sys.executable, "-m", "recsys", "--db", os.environ["SHOP_DATABASE"], *command], check=True)


def fetch_value(expression, table="purchases", condition="TRUE"):
    with connection.cursor() as cursor:
        return cursor.execute(f"SELECT {expression} FROM recsys.{table} WHERE {condition}").fetchone()[0]


def assert_currencies(order):
    query = fetch_value("query", "mirrors", "kind = 'purchases'")
    statement = f"SELECT DISTINCT amount, currency FROM ({query}) AS source WHERE order_id = %s"
    for stored_currency, amount, expected_currency in [("jpy", 1500, "JPY"), ("KWD", 1.25, "KWD"), ("Points", 7, None)]:
        Order.objects.filter(pk=order.pk).update(currency=stored_currency)
        order.lines.update(line_price_excl_tax=amount)
        with connection.cursor() as cursor:
            assert cursor.execute(statement, [order.number]).fetchall() == [(amount, expected_currency)]


def run_scenario(orders_path, since):
    store = seed_shop(orders_path, since)
    run_cli("connect", "oscar")
    run_cli("rebuild")
    [code] = extract_snippets("docs/platforms.md", "python")
    assert len([line for line in code.splitlines() if line]) <= 15
    exec(code, namespace := {})

    order = Order.objects.exclude(user=None).latest("date_placed")
    reviewed_product = Product.objects.filter(title__contains="HANGING HEART T-LIGHT").first()
    basket = Basket.objects.create()
    basket.strategy = Default()
    basket.add_product(order.lines.first().product)
    request = SimpleNamespace(user=order.user, basket=basket)
    guest_request = SimpleNamespace(user=AnonymousUser(), basket=basket)
    pages = [
        *(namespace["home_rows"](page_request, store) for page_request in (request, guest_request)),
        namespace["product_rows"](guest_request, store, reviewed_product),
        namespace["basket_rows"](request, store),
    ]
    for page in pages:
        print({name: [product.title for product in products] for name, products in page.items()})
        page_products = [product for products in page.values() for product in products]
        assert len(set(page_products)) == len(page_products)
        assert all(len(products) == 4 for name, products in page.items() if name != "buy_again")
        for product in page_products:
            assert not product.is_child
            assert store.stockrecords.filter(product__in=[product, *product.children.all()], num_in_stock=1).exists()
    bags = shop.best_sellers(category="home > bags", n=100)
    assert all("BAG" in row.title for row in bags)
    assert shop.group_ids(row.item_id for row in bags)

    line_count = Line.objects.count()
    assert fetch_value("count(*)") == line_count > 20_000
    assert (
        fetch_value("count(*)", condition="customer_id LIKE '%@example.com'")
        == Line.objects.filter(order__user=None).count()
    )
    order.set_status("Cancelled")
    Product.objects.get(pk=bags[0].item_id).delete()
    ProductReview.objects.create(product=reviewed_product, user=order.user, score=0, status=ProductReview.APPROVED)
    run_cli("refresh")
    assert fetch_value("count(*)", condition=f"order_id = '{order.number}'") == 0
    assert bags[0].item_id not in [row.item_id for row in shop.best_sellers(category="home > bags")]
    assert fetch_value("rating", "ratings") == 1

    order.set_status("Pending")
    assert shop.sync()[0].added == order.lines.exclude(product=None).count()

    # The preset reads orders with and without a status change in separate branches.
    assert_currencies(order)
    assert_currencies(Order.objects.earliest("date_placed"))
