"""Workbooks, statistics packages, Parquet and JSON."""

import contextlib
import csv
import datetime as dt
import gzip
import io
import json
import random
from functools import partial
from pathlib import Path

import odf.table
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet

from service.errors import TooLarge, Unusable

ROOT = Path(__file__).parents[2]
SAMPLES = sorted((ROOT / "tests/data/formats").iterdir())
RECORDS = list(csv.DictReader((ROOT / "examples/bdi_glu.csv").read_text().splitlines()))
CLEAN = {name: [float(record[name]) for record in RECORDS] for name in RECORDS[0]}


def saved(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def xlsx(merge=None, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    return saved(workbook.save)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_each_format_gives_the_complete_rows_of_the_csv(read, path):
    table = read(path)
    assert list(table) == list(CLEAN)
    assert [row for row in zip(*table.values(), strict=True) if None not in row] == list(
        zip(*CLEAN.values(), strict=True)
    )


def test_xls_and_ods_are_workbooks(read):
    old = xlwt.Workbook()
    sheet = old.add_sheet("data")
    for place, (name, values) in enumerate(CLEAN.items()):
        for row, cell in enumerate([name, *values]):
            sheet.write(row, place, cell)
    assert read(saved(old.save)) == CLEAN
    assert read(saved(lambda file: pd.DataFrame(CLEAN).to_excel(file, engine="odf", index=False))) == CLEAN


def test_percent_cells_are_read_as_shown(read):
    formats = {"lvef": "0%", "hba1c": "0.0%", "sign": '0.00"%"', "plain": "0.00"}
    shown = {"lvef": [29, 7.25], "hba1c": [29, 7.25], "sign": [0.29, 0.0725], "plain": [0.29, 0.0725]}
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    new_sheet, old_sheet = new.create_sheet("data"), old.add_sheet("data")
    for place, (name, number_format) in enumerate(formats.items(), 25):
        for row, cell in enumerate([name, 0.29, 0.0725], 1):
            new_sheet.cell(row + 1, place + 1, cell).number_format = number_format
            old_sheet.write(row, place, cell, xlwt.easyxf(num_format_str=number_format))
    assert read(saved(new.save)) == read(saved(old.save)) == shown

    book, sheet = OpenDocumentSpreadsheet(), odf.table.Table(name="data")
    book.spreadsheet.addElement(sheet)
    sheet.addElement(row := odf.table.TableRow(numberrowsrepeated=2))
    row.addElement(odf.table.TableCell(valuetype="float", value=0.29, numbercolumnsrepeated=2))
    row.addElement(odf.table.TableCell(valuetype="percentage", value=0.29))
    assert read(saved(book.save)) == {"x1": [0.29] * 2, "x2": [0.29] * 2, "x3": [29] * 2}


def test_a_sheets_header_can_be_given_by_its_row(read):
    rows = [[], [1, 2], ["a", "b"], ["Dose", "Age"], [5, 6]]
    assert read(xlsx(data=rows), header_row=3, skip_rows=1) == {"a": [5], "b": [6]}
    assert read.table["a"].label == "Dose"


def test_cells_of_a_sheet_keep_their_meaning(read):
    rows = [
        [],
        [None, "Ward 3"],
        [None, "id", "dose", "seen", "ill", "crp"],
        [None, "007", 1e-12, dt.date(2024, 1, 5), True, 1.234],
        [],
        [None, 12, "2,5", dt.datetime(2024, 1, 6, 9, 30), False, "0,5"],
        [None, 13, "#DIV/0!", None, True, "n/a"],
    ]
    assert read(xlsx(data=rows)) == {
        "id": ["007", "12", "13"],
        "dose": [1e-12, 2.5, None],
        "seen": ["2024-01-05", "2024-01-06T09:30:00", None],
        "ill": ["true", "false", "true"],
        "crp": [1.234, 0.5, None],
    }
    assert read.types["seen"] == "date"


def test_a_cell_merged_downwards_holds_for_each_row(read):
    rows = [["ward", "age"], ["A", 61], [None, 48], [None, 75]]
    assert read(xlsx(data=rows, merge="A2:A3"))["ward"] == ["A", "A", None]


def test_several_sheets_of_data_are_named_and_one_can_be_chosen(read):
    content = xlsx(north=[["a", "b"], [1, 2]], south=[["a", "b"], [3, 4]])
    assert "'north', 'south'" in read.refusal(content, "several_sheets")
    assert read(content, sheet="south") == read(content, sheet="3") == {"a": [3], "b": [4]}
    longer = xlsx(codes=[["a", "b"], [1, 2]], data=[["a", "b"], [3, 4], [5, 6]])
    assert read.answered(longer) == {"a": [3, 5], "b": [4, 6]}
    assert "Did you mean 'south'" in read.refusal(content, "unknown_sheet", sheet="sout")


def test_a_sheet_of_notes_does_not_compete_with_the_table(read):
    assert read(xlsx(notes=[["Read me"], ["Ask the ward"]], data=[["a", "b"], [1, 2]])) == {"a": [1], "b": [2]}
    assert read.read_as["sheet"] == "data"


def test_a_repeated_name_in_a_sheet_is_numbered(read):
    assert read(xlsx(data=[["a", "a"], [1, 2]])) == {"a_1": [1], "a_2": [2]}


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_name_categories_and_leave_scales_as_numbers(read, tmp_path, write):
    frame = pd.DataFrame(
        {"sex": [1, 2, 1], "pain": [0, 4, 10], "seen": [dt.date(2024, 1, 5)] * 3, "id": ["01", "", "03"]}
    )
    labels = {"sex": {1: "female", 2: "male", 3: "other"}, "pain": {0: "no pain", 10: "worst"}}
    write(frame, tmp_path / "file", variable_value_labels=labels)
    assert read(tmp_path / "file") == {
        "sex": ["female", "male", "female"],
        "pain": [0, 4, 10],
        "seen": ["2024-01-05"] * 3,
        "id": ["01", None, "03"],
    }


@pytest.mark.parametrize(
    ("write", "program"),
    [
        (pyreadstat.write_sav, "spss"),
        (pyreadstat.write_por, "spss"),
        (pyreadstat.write_dta, "stata"),
        (pyreadstat.write_xport, "sas"),
        (partial(pyreadstat.write_xport, file_format_version=5), "sas"),
    ],
)
def test_a_statistics_packages_file_keeps_its_variable_labels(read, tmp_path, write, program):
    columns = {"AGE": [61.0, 48.0, 0.0], "CRP": [0.1, None, 12.7], "SEX": ["f", "m", "f"]}
    write(pd.DataFrame(columns), tmp_path / "file", column_labels=["Age in years", None, "Sex"])
    assert read(tmp_path / "file") == columns
    assert read.read_as == {"format": program}
    assert [column.label for column in read.table.columns.values()] == ["Age in years", None, "Sex"]


def test_an_spss_file_names_its_weight_and_keeps_its_codes(read, tmp_path):
    frame = pd.DataFrame({"note": ["twelve bytes"] * 3, "age": [61, 99, 48], "n": [5, 6, 7], "alive": [1, 2, 2]})
    labels = {"age": {99: "Unknown"}, "alive": {1: "No", 2: "Yes"}}
    pyreadstat.write_sav(frame, tmp_path / "file", variable_value_labels=labels, column_labels={"age": "Age, y"})
    content = bytearray((tmp_path / "file").read_bytes())
    read(bytes(content))
    assert read.table.weight_column is None
    content[76] = 4  # The header's weight index. The note takes two records.
    assert read(bytes(content))["age"] == [61, 99, 48]
    assert read.table.weight_column == "n"
    assert read.table["age"].as_labels().value_labels == {"99": "Unknown"}
    assert read.table["alive"].value_labels == {"1": "No", "2": "Yes"}


@pytest.mark.parametrize(
    "write", [lambda frame: frame.to_stata, lambda frame: pl.from_dict(frame.to_dict("series")).write_parquet]
)
def test_single_precision_gives_the_decimals_that_were_typed(read, write):
    doses = [0.1, 27.3, 1e-7, 16777216]
    assert read(saved(write(pd.DataFrame({"dose": doses}, dtype="float32"))))["dose"] == doses


def test_declared_missing_codes_and_ranges_are_missing(read, tmp_path):
    frame = pd.DataFrame({"sex": [1, 2, 9], "age": [61, 997, 48]})
    pyreadstat.write_sav(
        frame,
        tmp_path / "file",
        compress=True,
        missing_ranges={"sex": [9], "age": [{"lo": 990, "hi": 999}]},
        variable_value_labels={"sex": {1: "female", 2: "male", 9: "refused"}},
    )
    assert read(tmp_path / "file") == {"sex": ["female", "male", None], "age": [61, None, 48]}


def test_parquet_types_become_numbers_text_and_dates(read):
    frame = pl.DataFrame(
        {
            "id": [2**60 + 1, 2],
            "ill": [True, False],
            "seen": [dt.datetime(2024, 1, 5, 9, 30), None],
            "ward": pl.Series(["a", "A "], dtype=pl.Categorical),
            "dose": pl.Series(["1.234", "2"]).cast(pl.Decimal(9, 3)),
            "none": [None, None],
        }
    )
    table = read(saved(frame.write_parquet))
    assert list(read.types.values()) == ["text", "text", "date", "text", "number", "number"]
    assert (table["id"], table["ward"], table["dose"]) == ([str(2**60 + 1), "2"], ["a", "a"], [1.234, 2])


PATIENTS = [{"id": "01", "x": 1.234, "ill": True}, {"ill": False, "x": "2,5", "big": 10**30}, {"id": 3, "x": None}]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        (json.dumps(PATIENTS, indent=2), "json"),
        (json.dumps({"count": 3, "patients": PATIENTS}).encode("utf-16"), "json"),
        ("\ufeff" + "\r\n\r\n".join(map(json.dumps, PATIENTS)), "json_lines"),
    ],
)
def test_json_records_may_differ_in_their_keys(read, text, form):
    assert read(text) == {
        "id": ["01", None, "3"],
        "x": [1.234, 2.5, None],
        "ill": ["true", "false", None],
        "big": [None, str(10**30), None],
    }
    assert read.read_as["format"] == form


@pytest.mark.parametrize(
    ("content", "code", "named"),
    [
        ('[{"a": 1, "a": 2}]', "repeated_column", "'a'"),
        ('[{"a": {"b": 1}}]', "not_a_table", "'a'"),
        ("[[1, 2]]", "not_a_table", "Record 1"),
        ('{"a": [1, 2], "b": [3, 4]}', "not_a_table", "'a'"),
        ('{"a": 1}\n{"a": }', "unreadable_file", "line 2"),
        ('[{"a": 1},', "unreadable_file", "not closed"),
        (saved(pl.DataFrame({"a": [[1]]}).write_parquet), "not_a_table", "'a'"),
        (gzip.compress(b"a,b\n1,2\n"), "unsupported_format", "compressed"),
        (b"%PDF-1.7", "unsupported_format", "PDF"),
        ("<html><table>", "unsupported_format", "HTML"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0", "unsupported_format", "image"),
        (b"SQLite format 3\0", "unsupported_format", "SQLite"),
        (b"RDX3\nX\n\0\0\0\3", "unsupported_format", "R data"),
        (saved(pl.DataFrame({"a": [1]}).write_ipc), "unsupported_format", "Feather"),
        (b"\1\2\0\0\0\rABCD\0\0\0", "undecodable_file", "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_what_is_not_a_table_is_refused_with_its_cause(read, content, code, named):
    assert named in read.refusal(content, code)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, path):
    whole, chance = path.read_bytes(), random.Random(1)
    read.refusal(whole[: len(whole) // 2], "unreadable_file")
    for _ in range(3):
        damaged = bytearray(whole)
        for _ in range(5):
            damaged[chance.randrange(12, len(whole))] = chance.randrange(256)
        with contextlib.suppress(Unusable, TooLarge):
            assert read(bytes(damaged))
