"""The steps that only order lines need, before and after the ingest step. Each runs named queries on `staging`."""

from recsys.errors import RecsysError
from recsys.ingest.errors import format_choices, format_flag
from recsys.ingest.options import LoadOptions
from recsys.ingest.parsing.charges import CHARGE_ITEM_IDS, CHARGE_TITLE_PATTERN, TITLE_NOISE_PATTERN
from recsys.ingest.staging import StagingTable


def fill_missing_fields(staging: StagingTable) -> None:
    """Fills in missing customers and times, and adds a return line for each line with refunded units."""
    staging.refresh_totals()
    staging.modify("fill_missing_fields")
    if "phone" in staging.columns and staging.modify("assign_phone_ids"):
        staging.refresh_totals()
        staging.modify("fill_missing_fields")
    if "refunded_quantity" in staging.columns:
        staging.report.read += staging.modify("add_return_lines")


def reject_shared_accounts(staging: StagingTable, options: LoadOptions) -> None:
    """Raises if a customer id has an implausible share of the orders and is not in `options.customers`."""
    staging.refresh_totals()
    if accounts := staging.fetch_rows("find_shared_accounts", confirmed_ids=list(options.customers)):
        customer_ids = [row.customer_id for row in accounts]
        shares = " and ".join(f'"{row.customer_id}" has {row.share:.0%}' for row in accounts)
        choices = {
            "that stands for guests": format_flag("--guest", *customer_ids),
            "it is a real customer": format_flag("--customer", *customer_ids),
        }
        raise RecsysError(format_choices(f"{staging.report.name}: the customer {shares} of the orders.", choices))


def queue_item_descriptions(staging: StagingTable) -> None:
    """Derives each item's title, category, creator, price and `is_charge` from its lines, and queues the changes."""
    staging.execute("select_descriptions")
    staging.execute("mark_charges", item_ids=CHARGE_ITEM_IDS, noise=TITLE_NOISE_PATTERN, titles=CHARGE_TITLE_PATTERN)
    staging.execute("queue_descriptions")
    staging.report.charges = dict(staging.fetch_rows("list_charges"))
    staging.execute("drop_descriptions")
