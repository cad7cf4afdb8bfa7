"""test_django.py runs these with Django's test runner, together with the test from docs/django.md."""

from django.db import connection, transaction
from django.test import TestCase, TransactionTestCase
from store.models import Product

from recsys import InvalidArgumentError, Recommendation
from recsys.django import in_rank_order, shop
from recsys.django.testing import ClearsRecsys, rebuild


class RolledBackTest(TestCase):
    def test_starts_empty(self):
        assert shop.best_sellers() == []
        shop.record_purchase(1, 2)
        rebuild()
        assert [row.item_id for row in shop.best_sellers(exclude=[], among=[2, None])] == ["2"]

    # Whichever of the two runs second checks that the first left no rows.
    test_starts_empty_again = test_starts_empty

    def test_error_leaves_transaction_usable(self):
        product = Product.objects.create(stock=1)
        with self.assertRaisesMessage(InvalidArgumentError, "off the scale"):
            shop.rate(1, product.pk, 99)
        with self.assertRaisesMessage(InvalidArgumentError, "the object's id"):
            shop.similar_to(product)
        assert Product.objects.count() == 1

    def test_in_rank_order_sorts_by_rank_and_skips_invalid_ids(self):
        first, second = (Product.objects.create(stock=1) for _ in range(2))
        rows = [
            Recommendation(rank, str(item_id), None, 1, "similar", [])
            for rank, item_id in enumerate([second.pk, "POST", first.pk], 1)
        ]
        assert [(row, row.recsys_rank) for row in in_rank_order(Product.objects, rows)] == [(second, 1), (first, 3)]
        assert not in_rank_order(Product.objects, [], parents=True)


class CommittedTest(ClearsRecsys, TransactionTestCase):
    def test_starts_empty(self):
        assert shop.best_sellers() == []
        shop.write_batch("items", "first", [{"item_id": "tent", "available": True}])
        shop.record_purchase(1, "tent")
        shop.forget_customer(2)
        with transaction.atomic():
            shop.record_purchase(1, "stove")
            transaction.set_rollback(True)
        assert shop.rebuild().items == 1
        with connection.cursor() as cursor:
            cursor.execute("SELECT (SELECT count(*) FROM recsys.builds), (SELECT count(*) FROM recsys.purchases)")
            assert cursor.fetchone() == (1, 1)

    # Whichever of the two runs second checks that the first left no rows.
    test_starts_empty_again = test_starts_empty
