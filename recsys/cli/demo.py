"""`recsys demo`: loads a public data set into a local database, builds the model and prints sample lists."""

from typing import Annotated

import typer

from recsys import Repository
from recsys.cli.build import format_build_summary, show_progress_bar
from recsys.cli.lists import get_item_title, show_list
from recsys.cli.output import print_stderr, print_stdout
from recsys.database import connect, resolve_conninfo
from recsys.formatting import format_count
from recsys.model.build import rebuild
from recsys.resources import load_queries
lazy from recsys.demo.dataset import CREDIT, load_dataset
lazy from recsys.ingest.detection.mapping import map_columns
lazy from recsys.ingest.load import load
lazy from recsys.ingest.options import LoadOptions

query = load_queries(__file__)

DATABASE = "local:demo"


def demo(
    visitors: Annotated[
        bool, typer.Option("--visitors", help="Also play an experiment on synthetic visitors, with a planted lift.")
    ] = False,
) -> None:
    """Try it on a real grocer's till data, in the database local:demo."""
    print_stderr(f"Loading {CREDIT} into {DATABASE}.")
    dataset, options = load_dataset(), LoadOptions()
    conninfo = resolve_conninfo(DATABASE, create=True)
    _, purchases_report = load(conninfo, [map_columns(sheet, options) for sheet in dataset.sheets], options)
    print_stdout(f"Loaded {format_count(purchases_report.read, 'till line')}.")
    with show_progress_bar() as progress:
        build = rebuild(conninfo, progress=progress)
    print_stdout(format_build_summary(build))

    with connect(conninfo) as connection:
        repository = Repository(connection)
        for item_id in dataset.sample_item_ids:
            print_stdout()
            title = f"Customers who bought {get_item_title(connection, item_id)} also bought"
            show_list(connection, title, repository.similar_to(item_id, n=5))
        print_stdout()
        household = dataset.sample_household_id
        show_list(connection, f"Recommended for household {household}", repository.recommend(household, n=5))
        if visitors:
            connection.execute(query("simulate_experiment"))
            print_stdout(
                "\nPlayed an experiment on synthetic visitors, with a planted lift of 30%. See Experiments in serve."
            )

    print_stdout(f"""
Try next:
  recsys --db {DATABASE} recommend {household} --category CHEESE
  recsys --db {DATABASE} cart {" ".join(dataset.sample_item_ids)}
  recsys --db {DATABASE} buy-again {household}
  recsys --db {DATABASE} psql -c 'SELECT * FROM recsys.best_sellers()'
  recsys --db {DATABASE} serve
With your own orders:
  recsys load orders.csv && recsys rebuild
When you are done:
  recsys local stop""")
