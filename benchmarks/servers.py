"""The model servers that the service is compared with."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.measuring import PEERS, environment
from tests.harness.service import eventually, free_port


class Peer:
    """MLServer or BentoML on loopback, serving these coefficients with no logs, metrics or tracking."""

    key = "unchecked"

    def __init__(self, name: str, folder: Path, beta: list[str]) -> None:
        self.name, self.folder, self.port = name, folder / name, free_port()
        self.url, self.programs = f"http://127.0.0.1:{self.port}", environment(name.lower())
        self.folder.mkdir()
        subprocess.run([self.programs / "python", PEERS / "save_model.py", *beta], cwd=self.folder, check=True)

    def __enter__(self) -> "Peer":
        command, ready = self._mlserver() if self.name == "MLServer" else self._bentoml()
        variables = os.environ | {"BENTOML_HOME": str(self.folder), "BENTOML_DO_NOT_TRACK": "true"}
        log = self.folder / "log"
        with log.open("w") as out:
            self.process = subprocess.Popen(command, cwd=self.folder, env=variables, stdout=out, stderr=out)

        def is_ready() -> bool | None:
            assert self.process.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                return httpx.get(self.url + ready, trust_env=False, verify=False).is_success

        try:
            eventually(is_ready, 90)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)  # Each stops its own workers.
        self.process.wait()

    def post(self, path: str, body: object) -> object:
        return httpx.post(self.url + path, json=body, trust_env=False).raise_for_status().json()

    def _mlserver(self) -> tuple[list[object], str]:
        quick = {"parallel_workers": 0, "debug": False, "metrics_endpoint": None, "gzip_enabled": False}
        address = {"host": "127.0.0.1", "http_port": self.port, "grpc_port": free_port()}
        model = {"name": "risk", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "."}}
        (self.folder / "settings.json").write_text(json.dumps(quick | address))
        (self.folder / "model-settings.json").write_text(json.dumps(model))
        return [self.programs / "mlserver", "start", "."], "/v2/models/risk/ready"

    def _bentoml(self) -> tuple[list[object], str]:
        (self.folder / "bento.py").write_text((PEERS / "bento.py").read_text())
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        return [self.programs / "bentoml", "serve", "bento:Risk", *address, "--do-not-track"], "/readyz"
