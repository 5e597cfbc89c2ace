import io
import json
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest

SAMPLES = {path.name: path.read_bytes() for path in sorted((Path(__file__).parents[1] / "data/formats").iterdir())}
SAMPLES |= {
    "csv": "a,b,c\n" + "1,2.5,3\n" * 60,
    "long csv": "a,b,c\n" + f"1,2.5,{'x' * 500}\n" * 60,
    "quoted line breaks": "a,b,c\n" + f'1,2.5,"{"x" * 500}\ny"\n' * 60,
    "aligned": "a b c\n" + f"1 2.5 {'x' * 500}\n" * 60,
    "json": json.dumps([{"a": 1, "b": 2, "c": 3}] * 60),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_rows_and_columns_are_limited_exactly(read, name):
    content, n_rows = SAMPLES[name], 62 if name == "missing_codes.sav" else 60
    read(content, {"max_rows": n_rows, "max_columns": 3})
    assert read.table.n_rows == n_rows
    assert "CLINLOGIT_MAX_ROWS" in read.refusal(content, "too_many_rows", {"max_rows": n_rows - 1})
    assert "CLINLOGIT_MAX_COLUMNS" in read.refusal(content, "too_many_columns", {"max_columns": 2})
    read.refusal(content, "unpacked_too_large", {"max_unpacked_bytes": 1000})


def test_an_archive_is_measured_before_it_is_unpacked(read):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2**21))
    read.refusal(content.getvalue(), "unpacked_too_large", {"max_unpacked_bytes": 2**20})


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused(read):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(content)
    assert "stray cells" in read.refusal(content.getvalue(), "unpacked_too_large")


def test_parquet_text_counts_once_for_each_row_that_repeats_it(read):
    content = io.BytesIO()
    pl.DataFrame({"note": ["x" * 1000] * 2000}).write_parquet(content)
    read.refusal(content.getvalue(), "unpacked_too_large", {"max_unpacked_bytes": 2**20})


def test_records_that_share_no_keys_count_as_the_table_they_would_fill(read):
    text = json.dumps([{f"key{n}": 1} for n in range(1000)])
    read.refusal(text, "unpacked_too_large", {"max_unpacked_bytes": 2**20})


def test_empty_lines_under_a_wide_header_are_not_filled_out(read):
    lines = [",".join(f"c{n}" for n in range(2000)), ",".join(["1.5"] * 2000)]
    assert read("\n".join(lines) + "\n" * 100_000)["c0"] == [1.5]


def test_empty_columns_do_not_count(read):
    assert read("a,b" + "," * 16_000 + "\n1,2" + "," * 16_000, {"max_columns": 2}) == {"a": [1], "b": [2]}


def test_an_endless_line_is_refused(read):
    read.refusal("x" * 2**23, "line_too_long")


@pytest.mark.parametrize(
    ("head", "row"), [("a b\n" + "1 2\n" * 200, " 1 2 \r\n"), ('{"a": 1}\n', '{"a": 1}\n')], ids=["aligned", "json"]
)
def test_too_many_rows_are_refused_before_they_are_parsed(read, head, row):
    read.refusal(f"{head}a fault here\n{row * 5000}", "too_many_rows", {"max_rows": 5000 - 10})
