import os
import subprocess
import sys

import pytest

from tests.support.docs import ROOT

pytestmark = pytest.mark.slow


def test_oscar_preset_and_guide_snippet_fill_pages(empty_database, data_directory):
    environment = os.environ | {
        "SHOP_DATABASE": empty_database,
        "DJANGO_SETTINGS_MODULE": "tests.e2e.platforms.oscar_shop.settings",
        "PYTHONPATH": str(ROOT),
    }
    orders_path = data_directory / "online-retail/online-retail.csv.gz"
    script = (
        "from tests.e2e.platforms.oscar_shop.scenario import run_scenario; "
        f"run_scenario({str(orders_path)!r}, since='2011-11-01')"
    )

    for command in (["migrate", "--skip-checks"], ["shell", "--command", script]):
        result = subprocess.run([sys.executable, "-m", "django", *command], env=environment)
        assert result.returncode == 0
