"""Tests the installed package and the demo from outside the checkout."""

import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.cluster import start_process
from tests.support.docs import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_migrates_loads_and_recommends(source, tmp_path):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", ROOT], check=True)
        [package] = Path("dist").glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", "--quiet", "-c", ROOT / "constraints.txt", package], check=True)
    Path("orders.csv").write_text("customer_id,item_id\nann,tent\nann,stove\nbob,tent\nbob,stove\ncat,tent\n")

    for command in ("migrate", "load orders.csv", "rebuild", "recommend cat --format csv"):
        output = subprocess.check_output([tmp_path / "env/bin/recsys", *command.split()], text=True)

    assert output.splitlines()[1].startswith("1,stove,")


def test_demo_prints_lists_and_suggests_working_commands():
    output = subprocess.check_output(["recsys", "demo"], text=True)

    assert "Bag snacks: potato chips" in output
    *suggestions, serve_command = [line for line in output.splitlines() if line.startswith("  recsys --db local:demo")]
    assert len(suggestions) >= 3
    for suggestion in suggestions:
        assert len(subprocess.check_output(suggestion, shell=True, text=True).splitlines()) > 10

    with (
        start_process(*serve_command.split(), "--port=0") as server,
        httpx.Client(follow_redirects=True, trust_env=False) as client,
    ):
        assert "Overview" in client.get(server.stdout.readline().split()[-1], timeout=30).raise_for_status().text
        assert "Writes are on" in server.stdout.readline()
