"""An app's writes on synthetic purchases: batches with email ids against numbers, and single calls against INSERT."""

from datetime import UTC, datetime, timedelta
from itertools import count
from statistics import median

from benchmarks.support import synthetic
from benchmarks.support.harness import create_installed_database, parse_arguments, start_temporary_server, time_call
from recsys import Repository
from recsys.database import connect

CUSTOMER_ID_FORMATS = {"numbers": "{}", "emails": "Customer.{}@example.com"}
INSERT_PURCHASE = "INSERT INTO recsys.purchases (customer_id, item_id, order_id) VALUES (%s, %s, %s)"
LINES_PER_ORDER = 4


def build_batch(id_format, order_numbers, row_count):
    rows = []
    for _ in range(row_count // LINES_PER_ORDER):
        number = next(order_numbers)
        order = {
            "customer_id": id_format.format(number * 7919 % 50_000),
            "order_id": f"web-{number}",
            "purchased_at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number),
        }
        rows += [order | {"item_id": str(number * line % 1000 + 1000 * line)} for line in range(LINES_PER_ORDER)]
    return rows


def compare_batches(repository, order_numbers, row_count, run_count):
    seconds = {name: [] for name in CUSTOMER_ID_FORMATS}
    for run in range(run_count):
        for name, id_format in CUSTOMER_ID_FORMATS.items():
            rows = build_batch(id_format, order_numbers, row_count)
            seconds[name].append(time_call(repository.write_batch, "purchases", f"{name} {run}", rows))
    numbers, emails = map(median, seconds.values())
    print(f"A batch of {row_count:,}: numbers {numbers:.2f} s; emails {emails:.2f} s; ratio {emails / numbers:.2f}")


def compare_single_writes(connection, repository, order_numbers, call_count):
    writers = {
        "INSERT": lambda number: connection.execute(INSERT_PURCHASE, (str(number), "1", f"web-{number}")),
        "record_purchase": lambda number: repository.record_purchase(number, "1", order_id=f"web-{number}"),
        "record_event": lambda number: repository.record_event(number, "1", "view"),
        "record_impression": lambda number: repository.record_impression(number, "home", list("0123456789")),
    }
    seconds = {name: [] for name in writers}
    for _ in range(call_count):
        for name, write in writers.items():
            seconds[name].append(time_call(write, next(order_numbers)))
    for name, times in seconds.items():
        print(f"{name}: {1000 * median(times):.2f} ms; ratio to INSERT {median(times) / median(seconds['INSERT']):.2f}")


def main():
    options = parse_arguments(__doc__, lines=200_000, rows=10_000, runs=5, calls=500)
    with start_temporary_server(), create_installed_database() as conninfo, connect(conninfo) as connection:
        synthetic.copy_purchases(connection, "recsys.purchases", options.lines)
        connection.execute("VACUUM (ANALYZE)")
        repository, order_numbers = Repository(connection), count(1)
        compare_single_writes(connection, repository, order_numbers, options.calls)
        compare_batches(repository, order_numbers, options.rows, options.runs)


if __name__ == "__main__":
    main()
