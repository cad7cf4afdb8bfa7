import csv
import json
from math import sqrt

import pytest


@pytest.mark.parametrize("min_shared", [1, 3])
def test_paper_preset_matches_microsoft_sar_reference(cli, database, data_directory, min_shared):
    assert cli("load", data_directory / "sar/demoUsage.csv").code == 0
    cli("settings", "--preset", "paper", f"min_shared={min_shared}")
    cli("rebuild")

    with (data_directory / f"sar/sim_count{min_shared}.csv").open() as file:
        counts = {row.pop(""): {item: float(count) for item, count in row.items()} for row in csv.DictReader(file)}
    expected = {
        (i, j): shared / sqrt(counts[i][i] * counts[j][j])
        for i, row in counts.items()
        for j, shared in row.items()
        if shared and i != j
    }
    assert len(expected) > 1000
    assert database.get_pairs() == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_online_retail_lists_are_relevant_unowned_and_current(cli, database, data_directory):
    [report] = json.loads(cli("load", data_directory / "online-retail/online-retail.csv.gz", "--format", "json").out)
    build = json.loads(cli("rebuild", "--format", "json").out)

    assert (report["stored"], report["customers"], report["items"], report["returns"]) == (541_909, 4372, 4070, 10_624)
    assert {"POST", "DOT", "M", "C2", "D", "BANK CHARGES", "AMAZONFEE"} <= report["charges"].keys()
    assert build["guests"] > 1000
    assert all("REGENCY TEA" in row.title for row in database.call("similar_to", 22423, n=3))
    assert [row.source for row in database.call("recommend", 17850)] == ["similar"] * 10
    recommendations = database.execute("""
        SELECT
            EXISTS (
                SELECT FROM recsys.purchases AS line
                WHERE (line.customer_id, line.item_id) = (sample.customer_id, list.item_id) AND line.quantity > 0
            ) AS is_owned,
            (SELECT max(purchased_at) FROM recsys.purchases WHERE item_id = list.item_id) < '2011-10-09' AS is_stale
        FROM (SELECT DISTINCT customer_id FROM recsys.purchases WHERE customer_id LIKE '%0') AS sample,
        recsys.recommend(sample.customer_id) AS list
    """)
    assert len(recommendations) > 4000
    assert set(recommendations) == {(False, False)}
