"""What is erased leaves SQLite's files, even if a reader such as a backup was open at the time."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager

from harness.data import PATIENT, THERAPY
from harness.service import eventually


@contextmanager
def open_reader(service):
    """Read-only, so that closing it cannot empty the log in the service's place."""
    with closing(sqlite3.connect(f"file:{service.folder}/clinlogit.db?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM predictions").fetchall()
        yield


def is_on_disk(service, subject):
    """Searched by another process: closing a file here would release the reader's locks on it."""
    files = [service.folder / name for name in ("clinlogit.db", "clinlogit.db-wal")]
    return subprocess.run(["grep", "--quiet", subject, *files]).returncode == 0


def test_an_erasure_blocks_nobody_and_is_finished_when_the_reader_has_gone_even_after_a_crash(start_service):
    service = start_service()
    model = service.train(THERAPY, "RES")["id"]
    for subject, crashes in [("erased-first", False), ("erased-second", True)]:
        service.predict(model, [PATIENT], subjects=[subject])
        with open_reader(service):
            service.call("DELETE", f"/subjects/{subject}", timeout=20)  # Waiting for the reader would take a minute.
            service.predict(model, [PATIENT], subjects=["kept"])
            if crashes:
                service.kill()
                service.start()
            assert is_on_disk(service, subject)
        eventually(lambda: not is_on_disk(service, subject))  # noqa: B023
    assert service.get("/predictions", subject="kept")["total"] == 2
