"""Install the tables and routines."""

from pathlib import Path

from recsys.schema.migrate import run_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_script(Path(__file__).with_suffix(".sql"))
