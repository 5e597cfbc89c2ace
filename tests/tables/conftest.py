import math

import pytest

from service.errors import TooLarge, Unusable
from service.questions import merged
from service.settings import Limits
from service.tables.options import ReadOptions
from service.tables.reading import read_table


class Reader:
    """Reads text, bytes or a path, and gives plain lists with None for a missing cell."""

    def __init__(self, folder):
        self.path = folder / "upload"

    def __call__(self, content, limits=None, code_page=None, **options):
        if not isinstance(content, str | bytes):
            content = content.read_bytes()
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.table, self.read_as = read_table(self.path, ReadOptions(**options), Limits(**limits or {}), code_page)
        self.types = {name: column.type for name, column in self.table.columns.items()}
        return {name: _cells(column) for name, column in self.table.columns.items()}

    def refusal(self, content, code, limits=None, **options):
        with pytest.raises((Unusable, TooLarge)) as caught:
            self(content, limits, **options)
        assert caught.value.code == code, caught.value.detail
        return caught.value.detail

    def questions(self, content, **options):
        with pytest.raises(Unusable) as caught:
            self(content, **options)
        return caught.value.extra["questions"]

    def answered(self, content, **options):
        """With the first answer to each question. One round must do."""
        for question in self.questions(content, **options):
            options = merged(options, question["answers"][0]["set"])
        return self(content, **options)


def _cells(column):
    if column.type == "number":
        return [None if math.isnan(value) else value for value in column.values.tolist()]
    assert set(column.codes.tolist()) - {-1} == set(range(len(column.levels))), "every level occurs"
    return [column.levels[code] if code >= 0 else None for code in column.codes.tolist()]


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("reader"))
