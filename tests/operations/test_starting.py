import os
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness.service import ROOT, Service, free_port

from service.errors import Unusable
from service.settings import Settings
from service.store.database import Database
from service.store.migrating import migrate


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


def test_an_old_sqlite_is_refused_before_anything_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Unusable) as refusal:
        migrate(Database(Settings(data_dir=tmp_path)))
    assert "SQLite 3.34.1, and clinlogit needs 3.35" in refusal.value.detail
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_postgresql_database_that_is_not_utf8_is_refused(encoding, postgres, tmp_path):
    (line,) = Service(tmp_path, database_url=postgres.new_database(encoding)).command("serve").stderr.splitlines()
    assert f"encoding is {encoding}, and clinlogit needs UTF8" in line


def test_the_pool_has_no_more_processes_than_the_cores_that_may_be_used():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert Settings().processes == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_health_check_follows_the_port_and_tls_and_the_admin_key_can_be_printed(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    self_signed = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=example.org"
    subprocess.run([*self_signed.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    arguments = ["--tls-certificate", certificate, "--tls-key", key]
    service = Service(tmp_path, arguments, admin_key=None, address_file=tmp_path / "address").launch()
    try:
        service.http.base_url = service.url.replace("http:", "https:")
        assert service.wait().command("health").returncode == 0
        service.http.headers["Authorization"] = f"Bearer {service.command('keys', 'admin').stdout.strip()}"
        assert service.get("/keys")["total"] == 0
    finally:
        service.kill()
    assert "does not answer" in service.command("health").stderr


def test_the_manual_lists_every_setting_with_its_default():
    rows = dict(re.findall(r"^\| `CLINLOGIT_(\w+)` \| (.*?) \|", (ROOT / "docs/deployment.md").read_text(), re.M))
    assert set(rows) == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float | str):
            assert rows[name.upper()].replace(",", "").lower() == str(field.default).lower(), name
