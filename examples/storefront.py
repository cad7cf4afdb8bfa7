"""A small shop with product cards, a cart and a checkout. Its orders are synthetic, and every visitor is customer 1042.

After `pip install '.[serve]'`, run `python examples/storefront.py`. It uses its own local database.
"""

import csv
import subprocess
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Form, Query
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Template
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, DateTime, ForeignKey, create_engine, func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship, sessionmaker

from recsys import Repository
from recsys.database import resolve_conninfo
from recsys.sqlalchemy import for_cart, recommend

CUSTOMER_ID = 1042
EXAMPLES_DIRECTORY = Path(__file__).parent
PAGE_TEMPLATE = Template((EXAMPLES_DIRECTORY / "storefront.html").read_text(), autoescape=True)
PURCHASES_QUERY = """SELECT customer_id, product_id AS item_id, order_id, placed_at AS purchased_at, price AS amount
    FROM orders JOIN order_lines ON order_id = orders.id JOIN products ON product_id = products.id"""
ITEMS_QUERY = "SELECT id AS item_id, name AS title, category, price FROM products"


class Base(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True)


class Product(Base):
    __tablename__ = "products"
    name: Mapped[str]
    category: Mapped[str]
    price: Mapped[Decimal]


class OrderLine(Base):
    __tablename__ = "order_lines"
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"))
    product_id: Mapped[int] = mapped_column(ForeignKey("products.id"))
    product: Mapped[Product] = relationship()


class Order(Base):
    __tablename__ = "orders"
    customer_id: Mapped[int | None]
    placed_at: Mapped[datetime] = mapped_column(DateTime(timezone=True), server_default=func.now())
    lines: Mapped[list[OrderLine]] = relationship()


def create_app(session_factory: sessionmaker) -> FastAPI:
    app = FastAPI()

    @app.get("/", response_class=HTMLResponse)
    def show_home(cart: Annotated[list[int], Query(default_factory=list)]):
        # Passing placement lets an experiment select the method without a code change.
        placement = "cart" if cart else "home"
        options = {"n": 4, "placement": placement, "key": Product.id}
        ranked = for_cart(cart, CUSTOMER_ID, **options) if cart else recommend(CUSTOMER_ID, **options)
        with session_factory.begin() as session:
            products = select(Product).join(ranked, ranked.c.item_id == Product.id)
            cards = session.scalars(products.order_by(ranked.c.rank)).all()
            impression = Repository(session).record_impression(CUSTOMER_ID, placement, [card.id for card in cards])
            cart_products = session.scalars(select(Product).where(Product.id.in_(cart))).all()
            return PAGE_TEMPLATE.render(cart=cart_products, cards=cards, impression=impression)

    @app.post("/add")
    def add_to_cart(
        product: Annotated[int, Form()],
        impression: Annotated[int, Form()],
        cart: Annotated[list[int], Form(default_factory=list)],
    ):
        Repository(session_factory).record_click(impression, product)
        return RedirectResponse("/?" + urlencode({"cart": [*cart, product]}, doseq=True), status_code=303)

    @app.post("/checkout")
    def create_order(cart: Annotated[list[int], Form()]):
        with session_factory.begin() as session:
            lines = [OrderLine(product_id=product_id) for product_id in cart]
            session.add(order := Order(customer_id=CUSTOMER_ID, lines=lines))
            session.flush()
            # The next sync would copy these lines too. Recording them now updates the customer's next list.
            for product_id in cart:
                Repository(session).record_purchase(CUSTOMER_ID, product_id, order_id=order.id)
        return RedirectResponse("/", status_code=303)

    return app


def set_up_database(conninfo: str) -> sessionmaker:
    engine = create_engine(URL.create("postgresql+psycopg", query=conninfo_to_dict(conninfo)))
    Base.metadata.create_all(engine)
    with sessionmaker(engine).begin() as session:
        if not session.scalar(select(func.count(Order.id))):
            session.add_all(read_sample_orders())
    for command in (["connect", "--purchases", PURCHASES_QUERY, "--items", ITEMS_QUERY], ["rebuild"]):
        subprocess.run([sys.executable, "-m", "recsys", "--db", conninfo, *command], check=True)
    return sessionmaker(engine)


def read_sample_orders() -> list[Order]:
    products, orders = {}, {}
    for row in csv.DictReader((EXAMPLES_DIRECTORY / "orders.csv").read_text().splitlines()):
        product = Product(name=row["title"], category=row["category"], price=Decimal(row["price"]))
        customer_id = int(row["customer_id"]) if row["customer_id"] else None
        order = Order(customer_id=customer_id, placed_at=datetime.fromisoformat(row["purchased_at"]))
        orders.setdefault(row["order_id"], order).lines.append(
            OrderLine(product=products.setdefault(row["item_id"], product))
        )
    return list(orders.values())


if __name__ == "__main__":
    uvicorn.run(create_app(set_up_database(resolve_conninfo("local:storefront", create=True))))
