"""Minimal django-oscar settings, for the database in SHOP_DATABASE."""

import os

import oscar
from oscar.defaults import *  # noqa: F403
from psycopg.conninfo import conninfo_to_dict

_database = conninfo_to_dict(os.environ["SHOP_DATABASE"])
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": _database.pop("dbname"), "OPTIONS": _database}
}
INSTALLED_APPS = oscar.INSTALLED_APPS
HAYSTACK_CONNECTIONS = {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}}
SECRET_KEY = "test-only"
SITE_ID = 1
OSCAR_INITIAL_ORDER_STATUS = OSCAR_INITIAL_LINE_STATUS = "Pending"
OSCAR_ORDER_STATUS_PIPELINE = {"Pending": ["Cancelled"], "Cancelled": ["Pending"]}
