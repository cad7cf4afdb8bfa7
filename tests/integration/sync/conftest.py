import pytest

from tests.support.source_tables import SourceTables


@pytest.fixture
def source(database):
    """Connected source tables, with two orders of items 1 and 2, and one order of item 1."""
    source = SourceTables(database)
    source.insert_order(1, "ann", 1, 2)
    source.insert_order(2, "bob", 1, 2)
    source.insert_order(3, "cat", 1)
    source.connect()
    return source
