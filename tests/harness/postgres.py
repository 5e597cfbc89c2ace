"""A throwaway PostgreSQL, from the programs installed on this machine."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from harness.service import children_of, eventually, free_port

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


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

    def new_database(self, encoding="UTF8"):
        server, name = f"postgresql://test@127.0.0.1:{self.port}", f"test_{secrets.token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return f"{server}/{name}"

    @contextmanager
    def frozen(self):
        """Its processes stand still, while their sockets stay open."""
        postmaster = int((self.folder / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        children = children_of(postmaster)
        try:
            _signal_all(children, signal.SIGSTOP)
            yield
        finally:
            _signal_all([*children, postmaster], signal.SIGCONT)

    @contextmanager
    def pooled(self, url):
        """The URL of that database through PgBouncer in transaction mode, which shares three sessions."""
        port, config = free_port(), self.folder / "pgbouncer.ini"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\nserver_login_retry = 1\n"
        )
        pooler = subprocess.Popen([PGBOUNCER, "--quiet", config], user=self.user, cwd=self.folder)
        pooled = url.replace(f":{self.port}/", f":{port}/")
        try:
            eventually(lambda: _answers(pooled))
            yield pooled
        finally:
            pooler.kill()
            pooler.wait()

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments, "--pgdata", self.folder / "data"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


def _signal_all(processes, number):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


def _answers(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url):
        return True
