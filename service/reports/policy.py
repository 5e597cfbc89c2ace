"""What a browser may do with a plot or the report: show it, and nothing else."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"
STYLESHEET = (TEMPLATES / "report.css").read_text("utf-8")

_NOTHING = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:"
REPORT_STYLE = f"'sha256-{b64encode(sha256(STYLESHEET.encode()).digest()).decode()}'"
REPORT_POLICY = f"{_NOTHING}; style-src {REPORT_STYLE}"
PLOT_POLICY = f"{_NOTHING}; style-src 'unsafe-inline'"
