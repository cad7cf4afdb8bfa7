"""The published leave-one-out test on Amazon Beauty: predict each customer's last item from the earlier ones."""

import csv
import gzip
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from benchmarks.support.harness import (
    create_installed_database,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
)
from benchmarks.support.holdout import score_recsys
from recsys.database import connect
from recsys.evaluation.cases import Case

LAST_PURCHASED_AT = datetime(2020, 1, 1, tzinfo=UTC)


def read_published_order(data_directory):
    with gzip.open(data_directory / "amazon-beauty/sequences.txt.gz", "rt") as file:
        return {customer: items for customer, *items in map(str.split, file)}


def read_shuffled_ties(data_directory):
    histories = defaultdict(list)
    with gzip.open(data_directory / "amazon-beauty/beauty.csv.gz", "rt") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: int(row["unix_time"])):
            histories[row["user_id"]].append(row["item_id"])
    return histories


def insert_histories(connection, histories):
    """Inserts all but the last item of each history, one per day, ending at LAST_PURCHASED_AT."""
    with connection.cursor().copy("COPY recsys.purchases (customer_id, item_id, purchased_at) FROM STDIN") as copy:
        for customer, items in histories.items():
            for age_days, item in enumerate(reversed(items[:-1])):
                copy.write_row((customer, item, LAST_PURCHASED_AT - timedelta(days=age_days)))
    connection.execute("UPDATE recsys.settings SET momentum = 0, hide_dormant = FALSE")


def main():
    options = parse_arguments(__doc__)
    with start_temporary_server():
        for label, read_histories in {
            "Published order": read_published_order,
            "Shuffled ties": read_shuffled_ties,
        }.items():
            histories = read_histories(options.data_directory)
            cases = [Case(customer, 0, frozenset(items[-1:])) for customer, items in histories.items()]
            with create_installed_database() as conninfo, connect(conninfo) as connection:
                insert_histories(connection, histories)
                measure_rebuild(conninfo)
                ndcg = score_recsys(connection, cases)
                connection.execute("UPDATE recsys.settings SET next_weight = 0")
                print(f"{label}: NDCG@10 {ndcg:.4f}, and {score_recsys(connection, cases):.4f} at next_weight 0")


if __name__ == "__main__":
    main()
