"""Seeds Oscar from Online Retail, through its models. Codes such as 85123A and 85123B share a parent."""

import csv
import gzip
import re
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

from django.contrib.auth.models import User
from oscar.apps.catalogue.categories import create_from_breadcrumbs
from oscar.apps.catalogue.models import Product, ProductCategory, ProductClass
from oscar.apps.order.models import Line, Order
from oscar.apps.partner.models import Partner, StockRecord


def seed_shop(path, since):
    """Loads the orders in `path` from `since` on. Returns the partner "Store", which stocks only odd product ids."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if row["InvoiceDate"] >= since and int(row["Quantity"]) > 0 and row["StockCode"][0].isdigit()
        ]
    products = _create_products({row["StockCode"]: row for row in rows})
    users = {name: User(username=name) for name in {row["CustomerID"] for row in rows} if name}
    User.objects.bulk_create(users.values())
    orders = {
        number: Order(
            number=number,
            user=users.get(row["CustomerID"]),
            status="Pending",
            total_incl_tax=0,
            total_excl_tax=0,
            guest_email="" if row["CustomerID"] else f"{number}@example.com",
            date_placed=datetime.fromisoformat(row["InvoiceDate"]).replace(tzinfo=UTC),
        )
        for number, row in {row["InvoiceNo"]: row for row in rows}.items()
    }
    Order.objects.bulk_create(orders.values())
    price_fields = [f"line_price_{prefix}{tax}_tax" for prefix in ("", "before_discounts_") for tax in ("incl", "excl")]
    lines = (
        Line(
            order=orders[row["InvoiceNo"]],
            product=products[row["StockCode"]],
            quantity=row["Quantity"],
            num_allocated=0,
            **dict.fromkeys(price_fields, Decimal(row["UnitPrice"]) * int(row["Quantity"])),
        )
        for row in rows
    )
    Line.objects.bulk_create(lines, batch_size=2000)
    return Partner.objects.get(name="Store")


def _create_products(rows):
    product_class, variant_groups = ProductClass.objects.create(name="Goods"), defaultdict(list)
    for code in rows:
        variant_groups[re.match(r"\d+", code)[0]].append(code)
    parents = {
        base_code: Product(
            title=rows[codes[0]]["Description"],
            product_class=product_class,
            structure="parent" if codes[1:] else "standalone",
        )
        for base_code, codes in variant_groups.items()
    }
    Product.objects.bulk_create(parents.values())
    bags = create_from_breadcrumbs("Home > Bags")
    ProductCategory.objects.bulk_create(
        ProductCategory(product=parent, category=bags) for parent in parents.values() if "BAG" in parent.title
    )

    products = {
        code: Product(structure="child", parent=parents[base_code]) if codes[1:] else parents[base_code]
        for base_code, codes in variant_groups.items()
        for code in codes
    }
    Product.objects.bulk_create(product for product in products.values() if product.is_child)
    store, warehouse = (Partner.objects.create(name=name) for name in ("Store", "Warehouse"))
    StockRecord.objects.bulk_create(
        StockRecord(
            product=product, partner=partner, partner_sku=code, price=rows[code]["UnitPrice"], num_in_stock=units
        )
        for code, product in products.items()
        for partner, units in [(store, product.pk % 2), (warehouse, 9)]
    )
    return products
