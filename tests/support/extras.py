"""Runs the command line as if an optional dependency were not installed."""

import subprocess
import sys


def assert_missing_extra(result, module, extra):
    assert result.returncode == 1
    assert f"This needs {module}" in result.stderr
    assert f"pip install '.[{extra}]'" in result.stderr
    assert "Traceback" not in result.stderr


def run_without_module(module, *arguments):
    script = f"import sys; sys.modules[{module!r}] = None; import recsys.cli; recsys.cli.main()"
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
