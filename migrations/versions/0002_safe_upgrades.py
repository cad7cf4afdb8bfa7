"""Give internal objects a leading underscore, keep each list in one row, and add what loads, syncs and filters need."""

from pathlib import Path

from recsys.schema.migrate import run_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for part in ("inventory", "model", "mirrors", "measuring", "tuning", "safe_upgrades"):
        run_script(Path(__file__).with_name(f"0002_{part}.sql"))
