"""Follow a page of the manual as a reader would."""

import json
import os
import re
import subprocess
from decimal import Decimal

from harness.service import ROOT

CALL = re.compile(r"```sh\n((?:(?!```).)*)```(?:\s*```json\n(.*?)```)?", re.DOTALL)
CURL = 'curl() { command curl --silent --show-error --fail-with-body --noproxy 127.0.0.1 "$@"; }'
END = "--end of block--"


def follow(page, service, folder):
    """Run, in one shell, each `sh` block that uses $URL. A `json` block right after one is part of its answer."""
    blocks = [found for found in CALL.findall((ROOT / page).read_text()) if "$URL" in found[0]]
    if not (folder / "examples").exists():
        (folder / "examples").symlink_to(ROOT / "examples")
    script = "\n".join([CURL, *(f"{commands}printf %s '{END}'" for commands, _ in blocks)])
    variables = os.environ | {"URL": service.url, "KEY": service.key}
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=folder, env=variables, capture_output=True)
    answers = done.stdout.decode(errors="replace").split(END)
    assert done.returncode == 0, f"{blocks[len(answers) - 1][0]}{answers[-1][-1000:]}{done.stderr.decode()}"
    for (commands, printed), answer in zip(blocks, answers, strict=False):
        if printed:
            _agrees(json.loads(printed, parse_float=Decimal), json.loads(answer), commands)
    return len(blocks)


def _agrees(printed, answer, place):
    if isinstance(printed, dict):
        for key, value in printed.items():
            _agrees(value, answer[key], f"{place}.{key}")
    elif isinstance(printed, list):
        for index, pair in enumerate(zip(printed, answer, strict=True)):
            _agrees(*pair, f"{place}[{index}]")
    elif isinstance(printed, Decimal):
        assert Decimal(answer).quantize(printed) == printed, f"{place}: {answer}"
    else:
        assert answer == printed, f"{place}: {answer}"
