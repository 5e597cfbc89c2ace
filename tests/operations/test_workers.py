"""`serve --workers`, when one of its processes is killed."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from harness.data import THERAPY
from harness.service import ROOT, children_of, eventually

from service.jobs.frames import HEAD, FrameKind


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def is_worker(pid):
    """The supervisor's other child is multiprocessing's resource tracker."""
    return b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()


def test_a_dead_worker_leaves_the_gauge_and_none_outlives_its_supervisor(start_service, long_evaluation):
    service = start_service(arguments=["--workers", "2"], processes=1)
    body = long_evaluation(service, 20)

    def heavy_calls():
        with contextlib.suppress(httpx.TransportError):
            return re.search(r"^clinlogit_heavy_calls (\d+)", service.http.get("/metrics").text, re.MULTILINE)[1]

    with ThreadPoolExecutor() as background:
        doomed = background.submit(service.http.post, "/evaluate", json=body)
        eventually(lambda: heavy_calls() == "1")
        # Both, since the gauge rises before anything shows which of them has the call.
        for worker in filter(is_worker, children_of(service.process.pid)):
            os.kill(worker, signal.SIGKILL)
        with pytest.raises(httpx.TransportError):
            doomed.result()
    eventually(lambda: heavy_calls() == "0")

    service.upload(THERAPY)
    workers = children_of(service.process.pid)
    descendants = workers + [process for worker in workers for process in children_of(worker)]
    service.process.kill()
    eventually(lambda: not any(map(is_running, descendants)))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", service.port))
    assert all("level" in json.loads(line) for line in service.log.read_text().splitlines())


@pytest.mark.parametrize("last_words", [b"", HEAD.pack(FrameKind.SETTINGS, 100) + b"{"])
def test_a_pool_process_whose_server_is_gone_leaves_quietly(last_words):
    done = subprocess.run(
        [sys.executable, "-m", "service.jobs.process"], input=last_words, capture_output=True, cwd=ROOT
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_uncaught_error_is_logged_without_its_message():
    program = (
        "import threading, service.logs; service.logs.configure_logs()\n"
        "thread = threading.Thread(target=float, args=['Jane Doe']); thread.start(); thread.join(); float('Jane Doe')"
    )
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT).stderr
    assert [json.loads(line)["error"] for line in log.splitlines()] == ["ValueError", "ValueError"]
    assert "Jane" not in log
