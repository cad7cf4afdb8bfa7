import asyncio
import dataclasses
import uuid
from contextlib import AsyncExitStack, ExitStack

import psycopg
import psycopg2
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, sessionmaker

from recsys import AsyncRepository, InvalidArgumentError, Prospect, RecsysError, Repository, SchemaError
from recsys.client.methods import RepositoryMethods
from recsys.client.sql_method import SqlMethod
from tests.support.database import to_timestamp

TRANSACTIONAL_HANDLES = ["psycopg connection", "sqlalchemy connection", "session"]
HANDLES = [*TRANSACTIONAL_HANDLES, "libpq string", "sqlalchemy url", "pool", "engine"]


@pytest.fixture(autouse=True)
def _build_model(database):
    database.insert_buyers(2, "tent stove 7")
    database.rebuild()


def open_handle(kind, database, stack, driver="psycopg"):
    engine = sqlalchemy.create_engine(database.get_url(driver))
    stack.callback(engine.dispose)
    return {
        "libpq string": lambda: database.conninfo,
        "sqlalchemy url": lambda: database.get_url("psycopg2").render_as_string(hide_password=False),
        "psycopg connection": lambda: stack.enter_context(psycopg.connect(database.conninfo, row_factory=dict_row)),
        "pool": lambda: stack.enter_context(ConnectionPool(database.conninfo, min_size=1, open=False)),
        "engine": lambda: engine,
        "sqlalchemy connection": lambda: stack.enter_context(engine.connect()),
        "session": lambda: stack.enter_context(Session(engine)),
    }[kind]()


async def open_async_handle(kind, database, stack, driver="psycopg"):
    engine = create_async_engine(database.get_url(driver))
    stack.push_async_callback(engine.dispose)
    if kind == "psycopg connection":
        return await stack.enter_async_context(await psycopg.AsyncConnection.connect(database.conninfo))
    if kind == "pool":
        return await stack.enter_async_context(AsyncConnectionPool(database.conninfo, min_size=1, open=False))
    if kind in ("sqlalchemy connection", "session"):
        return await stack.enter_async_context(AsyncSession(engine) if kind == "session" else engine.connect())
    return engine if kind == "engine" else database.conninfo


@pytest.mark.parametrize("kind", HANDLES)
def test_repository_reads_writes_and_rebuilds(database, kind):
    with ExitStack() as stack:
        repository = stack.enter_context(Repository(open_handle(kind, database, stack)))
        repository.record_purchase("cat", "tent", order_id=1051, quantity=0.5)
        repository.rate("cat", 7, 5)

        assert [(row.item_id, row.because) for row in repository.recommend("cat")] == [("stove", ["7", "tent"])]
        assert [row.item_id for row in repository.similar_to(7, exclude=["tent", 3])] == ["stove"]
        assert [row.item_id for row in repository.best_sellers(n=1)] == ["7"]
        assert [reason.item_id for reason in repository.why("cat", "stove")] == ["7", "tent"]
        assert repository.rebuild().pairs == 6
        assert bool(database.get_interests("cat")) == (kind not in TRANSACTIONAL_HANDLES)


@pytest.mark.parametrize("kind", HANDLES)
def test_async_repository_reads_writes_and_rebuilds(database, kind):
    async def run_scenario():
        async with AsyncExitStack() as stack:
            repository = await stack.enter_async_context(
                AsyncRepository(await open_async_handle(kind, database, stack))
            )
            await repository.record_purchase("cat", "tent")

            assert [row.item_id for row in await repository.recommend("cat", exclude=[7])] == ["stove"]
            assert (await repository.rebuild()).pairs == 6
            assert bool(database.get_interests("cat")) == (kind not in TRANSACTIONAL_HANDLES)

    asyncio.run(run_scenario())


@pytest.mark.parametrize("kind", ["psycopg connection", "session"])
def test_repository_supports_events_rules_and_remaining_lists(database, kind):
    database.upsert_items("stove", price=9.99)
    database.insert_purchases(regular="gas", on=-7)
    database.insert_purchases(regular="gas")
    with ExitStack() as stack:
        repository = Repository(open_handle(kind, database, stack))
        repository.record_event("visitor", "tent", "view")
        repository.merge_customers("visitor", 17850)
        rule_id = repository.add_rule("block", 7)

        assert [row.item_id for row in repository.for_cart(["tent", 8], 17850, max_price=9.99)] == ["stove"]
        assert [row.item_id for row in repository.bought_together("tent", max_per_category=1)] == ["stove"]
        assert [row.because_titles for row in repository.campaign([17850], n=1)] == [["tent"]]
        assert [row.customer_id for row in repository.audience("stove")] == ["17850"]
        assert [(row.item_id, row.source) for row in repository.buy_again("regular")] == [("gas", "repeat")]
        assert [rule.item_id for rule in repository.rules()] == ["7"]
        assert (repository.remove_rule(rule_id), repository.remove_rule(rule_id)) == (True, False)
        assert repository.undo_event(17850, "tent", "view")
        repository.forget_customer(17850)


def test_record_purchase_stores_ids_as_text(database):
    customer_id, item_id = uuid.uuid4(), "gid://x/1'; --%s :a"
    Repository(database.connection).record_purchase(customer_id, item_id)
    assert database.get_interests(str(customer_id)) == {item_id: 1}


def test_results_are_frozen(database):
    with pytest.raises(dataclasses.FrozenInstanceError):
        Repository(database.connection).best_sellers()[0].rank = 2


@pytest.mark.parametrize("kind", ["psycopg connection", "engine"])
@pytest.mark.parametrize(
    "invalid_argument",
    [
        {"n": -1},
        {"n": "3"},
        {"n": 10**12},
        {"exclude": "tent"},
        {"method": "magic"},
        {"category": ["Bags"]},
        {"tag": {"red"}},
        {"customer_id": ("cat",)},
        {"customer_id": 7.0},
        {"fallback": "no"},
        {"max_price": "cheap"},
    ],
)
def test_recommend_error_names_invalid_argument(database, kind, invalid_argument):
    with ExitStack() as stack, pytest.raises(InvalidArgumentError, match=f"^{next(iter(invalid_argument))} must"):
        Repository(open_handle(kind, database, stack)).recommend(**{"customer_id": "cat"} | invalid_argument)


@pytest.mark.parametrize(
    ("kind", "driver"),
    [
        ("psycopg connection", "psycopg"),
        *(
            (kind, driver)
            for kind in ("sqlalchemy connection", "session")
            for driver in ("psycopg", "psycopg2", "pg8000")
        ),
    ],
)
def test_error_leaves_transaction_usable(database, kind, driver):
    with ExitStack() as stack:
        repository = Repository(handle := open_handle(kind, database, stack, driver))
        for item in ("tent", "lamp"):
            with pytest.raises(InvalidArgumentError, match=r"^n must"):
                repository.recommend("cat", n=-1)
            repository.record_purchase("cat", item)
        with pytest.raises(InvalidArgumentError, match="off the scale"):
            repository.rate("cat", "tent", 11)
        assert database.get_interests("cat") == {}
        handle.commit()
    assert database.get_interests("cat") == {"tent": 1, "lamp": 1}


@pytest.mark.parametrize(
    ("kind", "driver"),
    [
        ("psycopg connection", "psycopg"),
        ("session", "psycopg"),
        ("session", "asyncpg"),
        ("sqlalchemy connection", "asyncpg"),
    ],
)
def test_error_leaves_async_transaction_usable(database, kind, driver):
    async def run_scenario():
        async with AsyncExitStack() as stack:
            repository = AsyncRepository(handle := await open_async_handle(kind, database, stack, driver))
            for item in ("tent", "lamp"):
                with pytest.raises(InvalidArgumentError, match=r"^n must"):
                    await repository.recommend("cat", n=-1)
                await repository.record_purchase("cat", item)
            assert database.get_interests("cat") == {}
            await handle.commit()

    asyncio.run(run_scenario())
    assert database.get_interests("cat") == {"tent": 1, "lamp": 1}


def test_record_purchase_commits_on_autocommit_connection(database):
    with ExitStack() as stack:
        connection = open_handle("sqlalchemy connection", database, stack).execution_options(
            isolation_level="AUTOCOMMIT"
        )
        Repository(connection).record_purchase("cat", "tent")
        assert database.get_interests("cat") == {"tent": 1}


def test_refresh_ignores_driver_specific_url_options(database):
    database.insert_buyers(2, "kite string")
    asyncpg_engine = create_async_engine(
        database.get_url("asyncpg").update_query_dict({"prepared_statement_cache_size": "0"})
    )
    assert asyncio.run(AsyncRepository(asyncpg_engine).refresh()).changes == 4

    database.insert_buyers(1, "kite")
    pg8000_engine = sqlalchemy.create_engine(database.get_url("pg8000").update_query_dict({"tcp_keepalive": "true"}))
    assert Repository(pg8000_engine).refresh().changes == 1


def test_jobs_await_async_pool_settings(database):
    parameters = conninfo_to_dict(database.conninfo)
    database_name = parameters.pop("dbname")

    async def get_conninfo():
        return f"dbname={database_name}"

    async def get_kwargs():
        return parameters | {"autocommit": True}

    async def run_scenario():
        async with AsyncConnectionPool(get_conninfo, kwargs=get_kwargs, min_size=1, open=False) as pool:
            repository = AsyncRepository(pool)
            assert (await repository.refresh()).changes == 4
            assert (await repository.rebuild()).pairs == 8

    database.insert_buyers(2, "kite string")
    asyncio.run(run_scenario())


@pytest.mark.parametrize("url_database", [None, "postgres"])
@pytest.mark.parametrize("driver", [psycopg, psycopg2])
def test_refresh_uses_database_of_engine_creator(database, driver, url_database):
    url = database.get_url(driver.__name__)._replace(database=url_database)
    engine = sqlalchemy.create_engine(
        url, creator=lambda: driver.connect(database.conninfo), poolclass=sqlalchemy.NullPool
    )
    with engine.connect() as connection, Session(engine) as session:
        for handle in (engine, connection, session, sessionmaker(engine)):
            database.insert_buyers(1, "kite")
            assert Repository(handle).refresh().changes == 1


def test_refresh_uses_database_of_connect_args(database):
    url = database.get_url()
    engine = sqlalchemy.create_engine(
        url._replace(database=None), connect_args={"dbname": url.database}, poolclass=sqlalchemy.NullPool
    )
    database.insert_buyers(1, "kite")
    assert Repository(engine).refresh().changes == 1


def test_refresh_uses_database_of_async_engine_creator(database):
    engine = create_async_engine(
        database.get_url().set(database="postgres"),
        async_creator=lambda: psycopg.AsyncConnection.connect(database.conninfo),
        poolclass=sqlalchemy.NullPool,
    )
    database.insert_buyers(1, "kite")
    assert asyncio.run(AsyncRepository(engine).refresh()).changes == 1


@pytest.mark.parametrize("job", ["rebuild", "refresh", "sync"])
def test_job_rejects_asyncpg_engine_with_creator(database, job):
    engine = create_async_engine(database.get_url("asyncpg"), async_creator=lambda: pytest.fail("must not connect"))
    with pytest.raises(RecsysError, match="this asyncpg engine has creator="):
        asyncio.run(getattr(AsyncRepository(engine), job)())


def test_method_parameters_match_sql_function(database):
    for name, method in vars(RepositoryMethods).items():
        if isinstance(method, SqlMethod) and not method.query_name:
            overloads = database.fetch_column(
                "SELECT proargnames FROM pg_proc WHERE pronamespace = 'recsys'::regnamespace AND proname = %s", name
            )
            assert any(method.argument_types.keys() <= set(names) for names in overloads), name


def test_similar_to_respects_session_autoflush(database):
    class Base(DeclarativeBase):
        metadata = sqlalchemy.MetaData(schema="recsys")

    class Item(Base):
        __tablename__ = "items"
        item_id: Mapped[str] = mapped_column(primary_key=True)
        available: Mapped[bool]

    with ExitStack() as stack:
        repository = Repository(session := open_handle("session", database, stack))
        session.add(Item(item_id="stove", available=False))
        with session.no_autoflush:
            assert len(repository.similar_to("tent")) == 2
        assert [row.item_id for row in repository.similar_to("tent")] == ["7"]


@pytest.mark.parametrize("kind", ["psycopg connection", "session", "libpq string"])
def test_rules_parses_timestamps_under_any_date_style(database, kind):
    database.execute(f"ALTER DATABASE {database.connection.info.dbname} SET datestyle = 'SQL, DMY'")
    with ExitStack() as stack:
        repository = stack.enter_context(Repository(open_handle(kind, database, stack)))
        repository.add_rule("block", 7, ends_at=to_timestamp(1))
        assert [(rule.starts_at, rule.ends_at) for rule in repository.rules()] == [(None, to_timestamp(1))]


def test_results_are_read_by_column_name(database):
    database.execute("""
        DROP FUNCTION recsys.audience;
        CREATE FUNCTION recsys.audience(item_id text, n integer)
        RETURNS TABLE (newer boolean, because text[], score float8, customer_id text, rank integer)
        AS $$ VALUES (TRUE, '{tent}'::text[], 0.5::float8, 'ann', 1) $$ LANGUAGE sql
    """)
    assert Repository(database.connection).audience("stove") == [Prospect(1, "ann", 0.5, ["tent"])]


def test_missing_schema_raises_schema_error(empty_database):
    with Repository(empty_database) as repository, pytest.raises(SchemaError, match="recsys migrate"):
        repository.best_sellers()


def test_url_repository_reconnects_after_backend_termination(database):
    with Repository(database.conninfo) as repository:
        expected = repository.best_sellers()
        database.execute("""
            SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()
        """)
        assert repository.best_sellers() == expected


def test_recommend_prepares_no_statement(database):
    with psycopg.connect(database.conninfo) as connection:
        for _ in range(8):
            Repository(connection).recommend("cat")
        assert connection.execute("TABLE pg_prepared_statements").fetchall() == []
