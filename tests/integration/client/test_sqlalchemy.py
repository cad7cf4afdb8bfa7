import asyncio
import re
import runpy
import uuid

import httpx
import psycopg2
import pytest
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

import recsys.sqlalchemy
from recsys import AsyncRepository, InvalidArgumentError, Repository
from tests.support.docs import ROOT, extract_snippets

KEY_TYPES = {
    "integer": (sa.Integer, int),
    "uuid": (sa.Uuid, lambda number: uuid.UUID(int=number)),
    "text": (sa.String, str),
}


@pytest.fixture
def product_table(database, request):
    """Products 1 to 4 sell together, the lower numbers more often. Product 3 is out of stock."""
    key_type, to_key = KEY_TYPES[getattr(request, "param", "integer")]

    class Base(orm.DeclarativeBase):
        pass

    class Product(Base):
        __tablename__ = "products"
        id = orm.mapped_column(key_type, primary_key=True)
        stock: orm.Mapped[int]

    engine = sa.create_engine(database.get_url(), poolclass=sa.NullPool)
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all(Product(id=to_key(number), stock=int(number != 3)) for number in (4, 3, 2, 1, 9))
        purchases = [(buyer, to_key(number)) for buyer in range(1, 7) for number in range(1, min(buyer, 4) + 1)]
        purchases += [(buyer, other) for buyer in (5, 6) for other in ("POST", "9" * 19, "002")]
        session.execute(
            sa.insert(recsys.sqlalchemy.purchases),
            [{"customer_id": buyer, "item_id": item} for buyer, item in purchases],
        )
        session.commit()
        database.use_preset("paper")
        database.rebuild()
        yield session, Product, to_key


@pytest.mark.parametrize("product_table", KEY_TYPES, indirect=True)
def test_guide_snippets_return_orm_objects_in_rank_order(product_table):
    session, product, to_key = product_table
    namespace = {"session": session, "Product": product, "customer_id": 1}

    for snippet in extract_snippets("docs/sqlalchemy.md", "python"):
        exec(snippet, namespace)

    assert [row.id for row in namespace["products"]] == [to_key(2), to_key(4)]
    assert {row.id: buyers for row, buyers in namespace["buyers"]} == {
        to_key(1): 6,
        to_key(2): 5,
        to_key(3): 4,
        to_key(4): 3,
    }


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "pg8000"])
def test_list_subqueries_match_repository(product_table, database, driver):
    options = {"n": 3, "exclude": [4], "max_price": None, "include_owned": True}
    arguments_by_list = dict.fromkeys(
        ["recommend", "similar_to", "bought_together", "bought_next", "alternatives", "buy_again"], (1,)
    )
    with sa.create_engine(database.get_url(driver), poolclass=sa.NullPool).connect() as connection:
        for name, arguments in (
            arguments_by_list | {"for_cart": ([1, 2], 1), "best_sellers": (), "trending": ()}
        ).items():
            rows = connection.execute(sa.select(getattr(recsys.sqlalchemy, name)(*arguments, **options)))
            expected = getattr(Repository(connection), name)(*arguments, **options)
            assert [(row.item_id, row.because) for row in rows] == [(row.item_id, row.because) for row in expected]


def test_for_cart_accepts_select_and_returns_parent_ids(product_table, database):
    session, product, _ = product_table
    database.upsert_items("2", group_id="9")

    ranked = recsys.sqlalchemy.for_cart(sa.select(product.id).where(product.id == 1), key=product.id, parents=True)

    assert session.scalars(
        sa.select(product.id).join(ranked, product.id == ranked.c.item_id).order_by(ranked.c.rank)
    ).all() == [9, 3, 4]
    with pytest.raises(InvalidArgumentError, match="the object's id"):
        recsys.sqlalchemy.similar_to(session.get(product, 1))


def test_tables_match_database_schema(product_table):
    session, *_ = product_table
    inspector, dialect = sa.inspect(session.connection()), session.bind.dialect
    for table in recsys.sqlalchemy.metadata.tables.values():
        actual_columns = {column["name"]: column for column in inspector.get_columns(table.name, "recsys")}
        for column in table.c:
            actual_type = actual_columns[column.name]["type"].compile(dialect).replace(' COLLATE "C"', "")
            assert actual_type == column.type.compile(dialect)
        undeclared_columns = actual_columns.keys() - set(table.c.keys())
        assert table.name in ("builds", "interests", "impressions") or undeclared_columns <= {"mirror_id"}


def test_sessionmaker_commits_each_call(database):
    async def record_and_rebuild():
        engine = create_async_engine(database.get_url("asyncpg"), poolclass=sa.NullPool)
        repository = AsyncRepository(async_sessionmaker(engine))
        await repository.record_purchase("bob", "tent")
        return await repository.rebuild()

    engine = sa.create_engine(database.get_url(), poolclass=sa.NullPool)
    Repository(orm.sessionmaker(engine)).record_purchase("ann", "tent")

    assert asyncio.run(record_and_rebuild()).customers == 2


def test_error_leaves_psycopg2_transaction_usable(database):
    connection = psycopg2.connect(database.conninfo)
    repository = Repository(connection)
    repository.record_purchase("ann", "tent")
    with pytest.raises(InvalidArgumentError):
        repository.rate("ann", "tent", 99)
    assert database.list_customer_ids() == []

    connection.commit()

    assert repository.rebuild().customers == 1
    assert repository.page(["trending"], exclude=[], tags=[None])["trending"][0].item_id == "tent"
    connection.close()


def test_storefront_example_records_impressions_clicks_and_purchases(empty_database):
    example = runpy.run_path(str(ROOT / "examples/storefront.py"))
    session_factory = example["set_up_database"](empty_database)
    transport = httpx.ASGITransport(example["create_app"](session_factory))
    client = httpx.AsyncClient(transport=transport, base_url="http://storefront", follow_redirects=True)
    home = asyncio.run(client.get("/")).text
    impression, name, product = re.search(r'value="(\d+)".*?<b>(.*?)</b>.*?value="(\d+)"', home, re.DOTALL).groups()
    assert name == "Camping stove"
    cart = asyncio.run(client.post("/add", data={"impression": impression, "product": product})).text
    assert "Gas" in cart.partition("Goes with your cart")[2]

    home = asyncio.run(client.post("/checkout", data={"cart": product})).text

    assert (home.count("<article>"), name in home) == (4, False)
    Repository(session_factory).sync()
    funnels = Repository(session_factory).placement_report()
    assert [(row.placement, row.impressions, row.clicks, row.attributed_purchases) for row in funnels] == [
        ("home", 2, 1, 1),
        ("cart", 1, 0, 0),
    ]
    with session_factory() as session:
        purchase_count, order_line_count = (
            session.scalar(sa.select(sa.func.count()).select_from(table))
            for table in (recsys.sqlalchemy.purchases, example["OrderLine"])
        )
    session_factory.kw["bind"].dispose()
    assert purchase_count == order_line_count
