def test_normalize_customer_id_folds_only_emails(database):
    expected_ids = {
        None: None,
        "Ann": "Ann",
        "@Ann": "@Ann",
        "Änn@": "Änn@",
        "Ann@X.com": "ann@x.com",
        "A\tnn@x.com": "a\tnn@x.com",
        "A\N{COMBINING DIAERESIS}NN@x.com": "änn@x.com",
        "İLIR@x.com": "ilir@x.com",
        "ΟΔΟΣ@x.com": "οδοσ@x.com",
    }
    for customer_id, expected_id in expected_ids.items():
        row = database.connection.execute("SELECT recsys._normalize_customer_id(%s)", [customer_id]).fetchone()
        assert row == (expected_id,)


def test_normalize_customer_id_is_inlined(database):
    plan = database.connection.execute(
        "EXPLAIN VERBOSE SELECT recsys._normalize_customer_id(customer_id) FROM recsys.purchases"
    ).fetchall()
    assert "_normalize_customer_id" not in str(plan)
