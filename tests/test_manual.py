"""Each page of the manual works as written."""

import re

import pytest
from harness.manual import follow
from harness.service import ROOT

PAGES = sorted(path.relative_to(ROOT) for path in (ROOT / "docs").glob("*.md"))
WITH_CALLS = [page for page in PAGES if "$URL" in (ROOT / page).read_text()]


@pytest.mark.parametrize("page", WITH_CALLS, ids=str)
def test_the_calls_succeed_and_give_the_printed_answers(page, start_service, tmp_path):
    service = start_service()
    follow("README.md", service, tmp_path)

    assert follow(page, service, tmp_path)
