"""`recsys classic`, which precomputes the baseline methods."""

from typing import Annotated

import typer

from recsys.cli.app import open_installed_database
from recsys.cli.output import show_table
from recsys.database import fetch_rows
from recsys.model.segments import build_segments, require_svd_libraries, store_customer_vectors
from recsys.resources import load_queries

query = load_queries(__file__)


def classic(
    context: typer.Context,
    segments: Annotated[int, typer.Option(min=0, help="Segments to start from. 0 keeps the existing ones.")] = 50,
    dimensions: Annotated[int | None, typer.Option(min=2, help="Cluster on this many reduced dimensions.")] = None,
) -> None:
    """Prepare the user_based and cluster methods, and print the segments."""
    if segments and dimensions:
        require_svd_libraries()
    with open_installed_database(context) as connection:
        store_customer_vectors(connection)
        if segments:
            build_segments(connection, segments, dimensions)
        rows = fetch_rows(connection, query("segments"))
    show_table(
        ["Segment", "Customers", "Typical items"],
        ((row.segment, row.customers, "; ".join(row.typical_items or [])) for row in rows),
    )
