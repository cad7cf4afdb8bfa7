from decimal import Decimal
from pathlib import Path

import pytest

from recsys import InvalidArgumentError, Repository


@pytest.fixture
def repository(database):
    return Repository(database.connection)


def test_cancel_order_deletes_lines_and_survives_reload(database, repository, cli):
    Path("orders.csv").write_text("order_id,customer_id,item_id,date\n1,ann,tent,2024-01-01\n2,ann,mat,2024-01-01\n")
    cli("load", "orders.csv")
    database.insert_order("lamp", "bob", order_id="1", source="till")

    assert (repository.cancel_order(1), repository.cancel_order(1)) == (True, False)

    cli("load", "orders.csv")
    assert database.fetch_column("SELECT item_id FROM recsys.purchases ORDER BY 1") == ["lamp", "mat"]


@pytest.mark.parametrize("customer", ["ann", None])
def test_record_return_is_capped_at_remaining_quantity(database, repository, customer):
    repository.record_purchase(customer, 7, order_id=1, quantity=4, amount=10)

    returned = [
        repository.record_return(1, 7, 1),
        repository.record_return(1, 7),
        repository.record_return(1, 7, 1),
        repository.record_return(2, 7),
    ]

    assert returned == [1, 3, 0, 0]
    assert database.fetch_column("SELECT amount FROM recsys.purchases") == [10, Decimal("-2.5"), Decimal("-7.5")]
    assert database.fetch_column("SELECT interest FROM recsys.interests") == [0]
    with pytest.raises(InvalidArgumentError, match="quantity"):
        repository.record_return(1, 7, -1)
