from hashlib import sha256

from recsys.resources import MIGRATIONS, SQL
from recsys.schema.sources import list_included_files, list_routine_files


def test_released_revisions_match_checksums():
    files = (MIGRATIONS / "versions").glob("000[12]*")
    assert {path.name: sha256(path.read_text().encode()).hexdigest() for path in files} == {
        "0001_install.py": "9b5936f4fdda744d17f85d26c244710ad418c9618f68db68a7b1bfbcc1090944",
        "0001_install.sql": "17c7df3bfc9451297394375b079e92d3b6ae6b73f77953e05845bbd242a17284",
        "0002_inventory.sql": "4e7e340b4932ef332e1320d1aca2999d46c8cab72353197076d625cc9e5fa80c",
        "0002_measuring.sql": "f8bf5c62db1856f5f414f7bff39ad18da60c848251e589835b2f487e0926eb66",
        "0002_mirrors.sql": "c283e09630657b4ea65979dfef051ded0a4ec06947b28909b90b011efbb2531a",
        "0002_model.sql": "2da622f6ed86afb9fc1fc144bc4e04d9399372d2aadcd7219d9deeb718cc3c85",
        "0002_safe_upgrades.py": "0779e569b426f7523af536c466bf38d8804d65491e8a9f05bc610ae501d83e93",
        "0002_safe_upgrades.sql": "470cd619cc3065d684f9d134b64318ebb240051292d4284add43f8a573e54ac0",
        "0002_tuning.sql": "5698d77cbdf0c928c3f75a5b927eaab166d2b7b2952e1bdb3117b19ba4a6856f",
    }


def test_every_sql_file_is_installed():
    installed = {*list_routine_files(), *list_included_files("tables.sql"), "schema/triggers.sql", "install/begin.sql"}
    files = {str(path.relative_to(SQL)) for path in [SQL / "locks.sql", *SQL.glob("*/**/*.sql")]}
    assert installed == files - {"spark/pair_items.sql"}
