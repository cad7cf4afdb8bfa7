"""The generated repository methods, without a database."""

import inspect
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from unittest.mock import create_autospec

import psycopg
import pytest

from recsys import AsyncRepository, Repository
from recsys.client.methods import RepositoryMethods
from tests.support.docs import ROOT


def get_public_methods(repository_class):
    return {name: method for name, method in inspect.getmembers(repository_class) if not name.startswith("_")}


def describe_methods(repository_class):
    methods = get_public_methods(repository_class)
    return {name: (inspect.signature(method).parameters, method.__doc__) for name, method in methods.items()}


def test_repositories_have_same_signatures_and_docstrings():
    assert describe_methods(Repository) == describe_methods(AsyncRepository)
    assert "customer_id" in describe_methods(Repository)["recommend"][0]


def test_only_async_repository_has_coroutine_functions():
    assert all(map(inspect.iscoroutinefunction, get_public_methods(AsyncRepository).values()))
    assert not any(map(inspect.iscoroutinefunction, get_public_methods(Repository).values()))


def test_docstrings_name_every_parameter():
    for name, (parameters, docstring) in describe_methods(Repository).items():
        for parameter in parameters.keys() - {"self", "options"}:
            assert f"`{parameter}`" in docstring, name


def test_build_call_omits_optional_none_arguments():
    method = vars(RepositoryMethods)["similar_to"]

    call = method.build_call(7, customer_id=None, n=3)

    assert call.statement == (
        "SELECT * FROM recsys.similar_to(item_id => %(item_id)s::pg_catalog.text, n => %(n)s) AS result"
    )
    assert (call.parameters["item_id"], call.parameters["n"]) == ("7", 3)
    assert method.build_call(8, n=4).statement is call.statement


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "missing 1 required positional argument: 'customer_id'"),
        (("ann", 3), {}, "takes 2 positional arguments"),
        (("ann",), {"customer_id": "bob"}, "multiple values for argument 'customer_id'"),
        (("ann",), {"limit": 3}, "unexpected keyword argument 'limit'"),
    ],
)
def test_recommend_rejects_arguments_outside_signature(args, kwargs, message):
    with pytest.raises(TypeError, match=rf"recommend\(\) .*{message}"):
        Repository(create_autospec(psycopg.Connection, instance=True)).recommend(*args, **kwargs)


@pytest.mark.parametrize(
    ("repository_class", "handle_class"),
    [(Repository, psycopg.AsyncConnection), (AsyncRepository, psycopg.Connection), (Repository, Path)],
)
def test_repository_rejects_unsupported_handle(repository_class, handle_class):
    with pytest.raises(TypeError, match="db must be a URL or one of"):
        repository_class(create_autospec(handle_class, instance=True))


@pytest.mark.slow
def test_methods_have_exact_static_types(monkeypatch):
    mypy_api = pytest.importorskip("mypy.api")
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    # --strict reports an unused ignore, so each one asserts an error.
    source = dedent("""
        from typing import assert_type
        from recsys import AsyncRepository, Recommendation, Repository

        async def use(repository: Repository, async_repository: AsyncRepository) -> None:
            assert_type(repository.recommend("ann", n=3), list[Recommendation])
            assert_type(Repository.arm(repository, "trial", 7), str)
            assert_type(await async_repository.recommend("ann", n=3), list[Recommendation])
            assert_type(await AsyncRepository.arm(async_repository, "trial", 7), str)
            repository.recommend("ann", n="3")  # type: ignore[arg-type]
            await async_repository.recommend("ann", limit=3)  # type: ignore[call-arg]

        class CachedRepository(Repository):
            def stop_experiment(self, name: str) -> None:
                super().stop_experiment(name)
    """)

    output, _, exit_code = mypy_api.run(["--strict", "--follow-imports=silent", "-c", source])

    assert exit_code == 0, output


def test_import_loads_no_optional_library():
    modules = subprocess.check_output([sys.executable, "-c", "import recsys, sys; print(*sys.modules)"], text=True)

    libraries = {"alembic", "django", "psycopg2", "psycopg_pool", "rattler", "rich", "sqlalchemy", "typer"}
    libraries |= {"numpy", "pandas", "polars"}
    assert not libraries & set(modules.split())
