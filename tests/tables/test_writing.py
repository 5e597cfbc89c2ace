import codecs
import csv

import numpy as np
import pytest

from service.tables.writing import to_csv


def rows_of(columns):
    return list(csv.reader(to_csv(columns).decode("utf-8-sig").splitlines(keepends=True)))


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "-"])
def test_a_formula_stays_text_in_names_and_cells(cell):
    assert rows_of({cell: [cell], "mixed": [1]}) == [[f"'{cell}", "mixed"], [f"'{cell}", "1"]]


def test_a_formula_after_a_semicolon_stays_text():
    assert rows_of({"id": ["a;=1+1"]})[1] == ["a;'=1+1"]


def test_numbers_and_plain_text_are_unchanged():
    cells = ["-1.5", "+2e3", "007", "a-b", 'say "hi",\nthen go']
    assert rows_of({"x": cells})[1:] == [[cell] for cell in cells]


def test_missing_cells_are_empty_and_floats_exact():
    columns = {"row": range(1, 3), "p": np.array([0.1 + 0.2, np.nan]), "label": [1, None], "any": ["=a", np.nan]}
    assert rows_of(columns)[1:] == [["1", "0.30000000000000004", "1", "'=a"], ["2", "", "", ""]]


def test_only_text_beyond_ascii_gets_the_bom_that_excel_needs():
    assert to_csv({"a": ["b"]}) == b"a\r\nb\r\n"
    assert to_csv({"a": ["ü"]}) == codecs.BOM_UTF8 + "a\r\nü\r\n".encode()
