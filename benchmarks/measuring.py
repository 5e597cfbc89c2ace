"""Time and memory, of the service and of its peers. Memory is read from /proc, so this needs Linux."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from tests.harness.service import Service

PEERS = Path(__file__).parent / "peers"


@dataclass(frozen=True, order=True)
class Cost:
    """What one call took, and the peak memory of the processes that served it."""

    seconds: float
    megabytes: float
    who: str = "clinlogit"


def timed(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def megabytes(pid: int, field: str = "VmHWM") -> float:
    """The peak resident memory of a process plus that of each descendant. VmRSS gives the present one."""
    folder = Path(f"/proc/{pid}")
    own = re.search(rf"{field}:\s+(\d+)", (folder / "status").read_text())
    children = [int(child) for path in folder.glob("task/*/children") for child in path.read_text().split()]
    return (int(own[1]) / 1024 if own else 0) + sum(megabytes(child, field) for child in children)


@contextmanager
def fresh_service() -> Iterator[Service]:
    """With default settings, on an empty SQLite database. Its folder also serves for scratch files."""
    with tempfile.TemporaryDirectory(prefix="clinlogit-benchmark-") as folder:
        service = Service(folder).launch()
        try:
            yield service.wait()
        finally:
            service.kill()


@cache
def environment(name: str) -> Path:
    """The programs of a peer's own virtual environment, which is built once from peers/<name>.txt."""
    folder, wanted = user_cache_path("clinlogit-benchmarks") / name, PEERS / f"{name}.txt"
    installed = folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing {name} in {folder}", file=sys.stderr)
        # pip's resolver can give up on MLServer's dependencies.
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return folder / "bin"


def script_cost(who: str, *command: object) -> Cost:
    """A script prints its seconds, then waits for the end of its input so that its memory can be read."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        return Cost(float(process.stdout.readline()), megabytes(process.pid), who)
