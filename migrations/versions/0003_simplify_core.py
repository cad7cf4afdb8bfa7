"""Rename internal objects to standard terms, and convert what only version 0.1.0 wrote."""

from pathlib import Path

from recsys.schema.migrate import run_script

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for part in (
        "email_spellings",
        "renames",
        "export_markers",
        "currencies",
        "item_tombstones",
        "embeddings",
        "ingest",
        "comments",
    ):
        run_script(Path(__file__).with_name(f"0003_{part}.sql"))
