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


@pytest.mark.parametrize("page", ["README.md", *PAGES], ids=str)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], path
