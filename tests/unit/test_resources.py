from pathlib import Path

from recsys.resources import load_queries


def test_load_queries_excludes_file_headers():
    for name in "ab":
        Path(f"{name}.sql").write_text(f"-- The header of {name}.\n\n-- name: {name}\nSELECT '{name}';\n")
    assert list(map(load_queries(str(Path("module.py").absolute())), "ab")) == ["SELECT 'a'", "SELECT 'b'"]
