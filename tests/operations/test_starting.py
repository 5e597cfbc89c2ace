import re
import sqlite3
from contextlib import closing

import pytest
from harness.service import ROOT, Service, free_port

from service.settings import Settings


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql//me:s3cret@127.0.0.1/db", "must be sqlite:"),
        ("postgresql://me:my@s3cret@127.0.0.1/db", "%40"),
        ("sqlite://", "must be sqlite:"),
        ("postgresql://me:s3cret@127.0.0.1:{closed}/db", "Connection refused"),
        (f"sqlite:///{ROOT}/absent/clinlogit.db", "unable to open"),
    ],
)
def test_a_bad_database_url_gives_one_line_and_no_password(url, said, tmp_path):
    done = Service(tmp_path, database_url=url.format(closed=free_port())).command("serve")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, said in line, "s3cret" in line) == (1, True, False), line


def test_a_database_of_a_newer_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "clinlogit.db")) as database:
        database.executescript(
            "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('next')"
        )
    (line,) = Service(tmp_path).command("serve").stderr.splitlines()
    assert "at revision 'next'" in line
    assert "newer release" in line


def test_the_manual_lists_every_setting_with_its_default():
    rows = dict(re.findall(r"^\| `CLINLOGIT_(\w+)` \| (.*?) \|", (ROOT / "docs/deployment.md").read_text(), re.M))
    assert set(rows) == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float | str):
            assert rows[name.upper()].replace(",", "").lower() == str(field.default).lower(), name
