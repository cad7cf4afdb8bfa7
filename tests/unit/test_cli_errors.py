import pytest


@pytest.mark.parametrize("command", ["status", "refresh", "rebuild", "uninstall", "migrate"])
@pytest.mark.parametrize(
    "url", ["postgresql://ann:s3cret@/shop?host=/nowhere", "postgresql://ann:x@s3cret@/shop", "password=s3cret oops=1"]
)
def test_every_command_hides_password_in_errors(run, command, url):
    result = run("--db", url, command)
    assert (result.code, "s3cret" in result.out + result.err) == (1, False)


@pytest.mark.parametrize(
    "db",
    [
        "postgresql://u:hunter2@/x?host=/no/such/directory",
        "postgresql://u:hunter2%zz@/x?host=/no/such/directory",
        "postgresql://u:a@hunter2@/x",
        "mysql://u:hunter2@/x",
        "host=/no/such/directory password=a hunter2",
    ],
)
def test_invalid_conninfo_error_hides_password(run, db):
    result = run("--db", db, "rebuild")
    assert result.code == 1
    assert "hunter2" not in result.err
