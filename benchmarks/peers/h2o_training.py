"""Time H2O at uploading a CSV file and fitting it, over its REST interface on loopback, once it is warm.

python h2o_training.py FOLDER PORT
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import h2o
import numpy as np
from h2o.estimators import H2OGeneralizedLinearEstimator
from h2o.exceptions import H2OConnectionError, H2OServerError

# The first runs are slow, until Java has compiled the code.
RUNS = 5


def seconds(folder):
    """With standard errors and p-values, which clinlogit gives too."""
    start = time.perf_counter()
    frame = h2o.upload_file(str(folder / "cohort.csv"), col_types={"y": "enum"})
    model = H2OGeneralizedLinearEstimator(family="binomial", lambda_=0, compute_p_values=True)
    model.train(y="y", training_frame=frame)
    taken = time.perf_counter() - start
    expected = np.load(folder / "beta.npy")
    assert np.abs(list(model.coef().values()) - expected).max() < 1e-4
    h2o.remove_all()
    return taken


def started(folder, port):
    """The list of peers, which names only itself, keeps H2O from looking for others by multicast."""
    (folder / "peers.txt").write_text(f"127.0.0.1:{port}\n")
    java = ["java", "-Dsys.ai.h2o.telemetry.disabled=true", "-jar", Path(h2o.__file__).parent / "backend/bin/h2o.jar"]
    address = ["-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", str(port), "-flatfile", folder / "peers.txt"]
    server = subprocess.Popen(
        [*java, *address, "-ice_root", folder, "-allow_unsupported_java"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    while server.poll() is None:
        with suppress(H2OConnectionError, H2OServerError):
            h2o.connect(url=f"http://127.0.0.1:{port}", telemetry=False, verbose=False)
            return server
        time.sleep(0.5)
    sys.exit("H2O did not start.")


if __name__ == "__main__":
    os.environ |= {"DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1"}
    folder = Path(sys.argv[1])
    # The client prints remarks, and the caller reads the first line.
    answer, sys.stdout = sys.stdout, sys.stderr
    server = started(folder, int(sys.argv[2]))
    try:
        h2o.no_progress()
        print(min(seconds(folder) for _ in range(RUNS)), file=answer, flush=True)
        sys.stdin.read()
        h2o.connection().close()
    finally:
        server.kill()
