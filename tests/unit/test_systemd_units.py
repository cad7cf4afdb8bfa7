import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import require_package
from tests.support.docs import ROOT

pytestmark = pytest.mark.slow


def test_systemd_analyze_accepts_example_units(tmp_path):
    require_package(shutil.which("systemd-analyze"), "systemd")
    for unit in (ROOT / "examples/systemd").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/recsys/bin", str(Path(sys.executable).parent)))
    result = subprocess.run(["systemd-analyze", "verify", *tmp_path.glob("*.timer")], capture_output=True, text=True)
    assert (result.returncode, "recsys" in result.stderr) == (0, False)
