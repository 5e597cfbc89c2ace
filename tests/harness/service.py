"""Start `clinlogit serve` and talk to it as a client would."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
INSTALLED = os.environ.get("CLINLOGIT_TEST_COMMAND")
"""Another installation's `clinlogit`, to be tested in place of this checkout."""
COMMAND = [INSTALLED] if INSTALLED else [sys.executable, "-m", "service"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=30):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"not within {seconds} seconds"
        time.sleep(0.02)
    return result


def children_of(parent):
    threads = Path(f"/proc/{parent}/task").glob("*/children")
    return list({int(pid) for thread in threads for pid in thread.read_text().split()})


class Service:
    """Settings are given by name, such as `max_rows=10`. None leaves one unset."""

    def __init__(self, folder, arguments=(), **settings):
        self.folder, self.arguments, self.log = Path(folder), arguments, Path(folder) / "service.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.settings = {"data_dir": folder, "admin_key": secrets.token_urlsafe(32), **settings}
        self.key = self.settings["admin_key"]

    @property
    def environment(self):
        own = {f"CLINLOGIT_{name.upper()}": str(value) for name, value in self.settings.items() if value is not None}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("CLINLOGIT_")}
        return inherited | own | {"PYTHONPATH": "" if INSTALLED else str(ROOT)}

    def launch(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = self.client(self.key)
        return self._spawn("serve", "--port", str(self.port), *self.arguments)

    def launch_worker(self):
        self.http = httpx.Client()
        return self._spawn("worker")

    def command(self, *arguments):
        """Run another `clinlogit` command with the same settings."""
        command = [*COMMAND, *arguments]
        return subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)

    def pool_processes(self):
        return children_of(self.process.pid)

    def _spawn(self, *arguments):
        command = [*COMMAND, *arguments]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        return self

    def wait(self):
        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            with contextlib.suppress(httpx.TransportError):
                return self.http.get("/ready").is_success

        eventually(is_ready, 60)
        return self

    def start(self):
        return self.launch().wait()

    def kill(self):
        self.http.close()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @contextlib.contextmanager
    def frozen(self):
        """The server stands still, while its sockets go on receiving."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=300, trust_env=False, verify=False)

    def call(self, method, path, status=200, **options):
        response = self.http.request(method, path, **options)
        assert response.status_code == status, f"{method} {path}: {response.status_code} {response.text[:600]}"
        return response.json() if response.content else None

    def get(self, path, status=200, **query):
        return self.call("GET", path, status, params=query)

    def post(self, path, status=200, **body):
        return self.call("POST", path, status, json=body)

    def delete(self, path, status=204):
        return self.call("DELETE", path, status)

    def upload(self, content, **query):
        return self.call("POST", "/datasets", 201, content=content, params=query)["id"]

    def train(self, content, outcome="y", **recipe):
        return self.post("/models", 201, dataset=self.upload(content), outcome=outcome, **recipe)

    def predict(self, model, patients, **options):
        return self.post("/predict", model=model, patients=patients, **options)["predictions"]

    def submit(self, path, **body):
        """The path of a new job."""
        response = self.http.post(path, json=body, headers={"Prefer": "respond-async"})
        assert response.status_code == 202, response.text
        return response.headers["location"]

    def ended(self, job, seconds=60):
        return eventually(lambda: (found := self.get(job))["ended_at"] and found, seconds)

    def refusal(self, path, code, **body):
        """The detail of a 422 with this code."""
        problem = self.post(path, 422, **body)
        assert problem["code"] == code, problem
        return problem["detail"]
