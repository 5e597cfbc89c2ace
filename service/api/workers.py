"""What the processes of `serve --workers` do when one of them dies."""

import multiprocessing
import signal
import threading
import time
from multiprocessing.process import BaseProcess

from prometheus_client.multiprocess import mark_process_dead

from service.logs import configure_logs, log

POLL_SECONDS = 0.5


def stop_with_supervisor() -> None:
    """In a server process. Left alone, it would hold the port after its supervisor was killed."""
    configure_logs()  # The supervisor may be gone already.
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[supervisor], daemon=True).start()


def forget_dead_workers() -> None:
    """In the supervisor. The calls that a dead process had open must leave the gauges."""
    threading.Thread(target=_keep_forgetting, daemon=True).start()


def _stop_after(supervisor: BaseProcess) -> None:
    supervisor.join()
    log.warning("The supervising process is gone, so this one stops too.")
    signal.raise_signal(signal.SIGTERM)


def _keep_forgetting() -> None:
    known: set[int | None] = set()
    while True:
        alive = {worker.pid for worker in multiprocessing.active_children()}
        for pid in known - alive:
            mark_process_dead(pid)  # type: ignore[no-untyped-call]
        known = alive
        time.sleep(POLL_SECONDS)
