"""Creates a project from the snippets of docs/django.md, and runs its tests with Django's test runner."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.docs import extract_snippets

pytestmark = pytest.mark.slow


def run_django(*command):
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "settings"}
    return subprocess.run([sys.executable, "-m", "django", *command], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg with server-side binding"])
def test_guide_project_migrates_and_passes_tests(empty_database, driver):
    suggestions, migration, test = extract_snippets("docs/django.md", "python")
    options = conninfo_to_dict(empty_database) | {"server_side_binding": driver != "psycopg"}
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname"), "OPTIONS": options}
    Path("settings.py").write_text(f"DATABASES = {{'default': {database}}}\nINSTALLED_APPS = ['store']\n")
    shutil.copytree(Path(__file__).with_name("django_store"), "store")
    Path("store/__init__.py").touch()
    assert run_django("makemigrations", "store").returncode == 0
    Path("store/migrations/0002_recsys.py").write_text(migration)
    Path("store/guide.py").write_text(f"from store.models import Product, Sale\n{suggestions}{test}")

    result = run_django("test", "store.guide", "store.checks", "--noinput")

    assert ("Ran 7 tests" in result.stderr, result.returncode) == (True, 0), result.stderr
    for command in (["migrate"], ["sqlmigrate", "store", "0002"], ["migrate", "store", "0001"], ["migrate"]):
        assert run_django(*command).returncode == 0
    assert "only for tests" in run_django("shell", "-c", "from recsys.django.testing import clear; clear()").stderr
