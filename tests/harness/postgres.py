"""A throwaway PostgreSQL, from the programs installed on this machine."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from harness.service import free_port


def programs():
    """The folder of `initdb`, or None. Debian keeps it off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="clinlogit-postgres-")), free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)
        return self

    def stop(self):
        """As in a crash: the next start replays the log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        server, name = f"postgresql://test@127.0.0.1:{self.port}", f"test_{secrets.token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments, "--pgdata", self.folder / "data"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
