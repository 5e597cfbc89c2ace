import pytest

from service.tables.cells import is_missing, level_key, to_number
from service.tables.profile import profile


@pytest.fixture
def column(read):
    def read_column(*cells, beside="1", delimiter=";", **options):
        rows = "".join(f'"{cell}"{delimiter}"{beside}"\n' for cell in cells)
        return read(f"x{delimiter}y\n{rows}", **options)["x"], read.types["x"]

    return read_column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1 234,5", "1\u00a0234", "1\u202f234"], [1234.5, 1234, 1234]),
        (["1'234.5", "−2", "+3"], [1234.5, -2, 3]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,5E-03", ",5"], [0.0015, 0.5]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["１２．５", "－３", "7"], [12.5, -3, 7]),
        (["05.5", "10"], [5.5, 10]),
        (["7.0%", "42%", "-3 %", "12"], [7, 42, -3, 12]),
        (["7,5\u00a0%", "42％"], [7.5, 42]),
        (["1", "", "NA", "n/a", "#N/A", "NaN", "NULL", ".", "None"], [1, *[None] * 8]),
        (["1", "#NULL!", "#NV", "<NA>", "<undefined>", "<missing>", "\\N"], [1, *[None] * 6]),
    ],
)
def test_numbers_are_read_as_people_write_them(column, cells, numbers):
    assert column(*cells) == (numbers, "number")


@pytest.mark.parametrize(("cell", "delimiter"), [("1.234", ";"), ("1,234", ";"), ("1.234", "\t"), ("1,234", ",")])
def test_a_mark_that_may_be_either_needs_the_option(read, column, cell, delimiter):
    detail = read.refusal(f'x{delimiter}y\n950{delimiter}1\n"{cell}"{delimiter}0\n', "ambiguous_decimal")
    assert all(part in detail for part in ["'x'", "row 2", cell, "decimal="])
    assert column(cell, delimiter=delimiter, decimal=cell[1])[0] == [1.234]
    assert column(cell, delimiter=delimiter, decimal=",."[cell[1] == ","])[0] == [1234]


def test_a_doubtful_cell_is_named_by_its_row_among_repeats(read):
    assert "row 3001," in read.refusal("x;y\n" + "950;1\n" * 3000 + "1.234;0\n", "ambiguous_decimal")


@pytest.mark.parametrize("n", [20, 3000], ids=["repeating", "distinct"])
def test_a_column_reads_alike_however_many_cells_differ(column, n):
    assert column(*(f"{row % n},5" for row in range(3000)), "NA")[0] == [*(row % n + 0.5 for row in range(3000)), None]
    words = [f"ward {row % n}" for row in range(3000)]
    assert column(*words, "", "ＷＡＲＤ 0") == ([*words, None, "ward 0"], "text")


def test_another_column_settles_the_mark(column):
    assert column("1.234", beside="0,5")[0] == column("1,234", beside="0.5")[0] == [1234]
    assert column("1.234", beside="0.5")[0] == column("1,234", beside="0,5")[0] == [1.234]


def test_stored_numbers_prove_no_mark_for_a_typed_one(read):
    records = '[{"dose": 2.25}, {"dose": "1,500"}, {"dose": 0.5}]'
    assert "1,500" in read.refusal(records, "ambiguous_decimal")
    assert [read(records, decimal=mark)["dose"] for mark in ",."] == [[2.25, 1.5, 0.5], [2.25, 1500, 0.5]]


def test_points_between_commas_are_decimal(column):
    assert column("1.015", "1.020", delimiter=",")[0] == [1.015, 1.02]


def test_lists_of_codes_are_not_fractions(column):
    assert column("1,2", "2,3", "1,2", beside="0.5", delimiter=",") == (["1,2", "2,3", "1,2"], "text")


@pytest.mark.parametrize(
    "cells",
    [["007", "07", "7", "12"], ["9007199254740993", "9007199254740992"], ["0e12", "0e34", "a1", "b2", "c3"]],
)
def test_identifiers_keep_every_digit(column, cells):
    assert column(*cells) == (cells, "text")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("age", [45, 61, 102], "number"),
        ("v7", [*range(35, 110)] * 2, "number"),
        ("v7", [*range(80, 190, 10)] * 9, "number"),
        ("age", [1, 2, 3] * 20, "text"),
        ("v7", range(40, 140), "text"),
        ("v7", [*range(1, 60)] * 3, "text"),
        ("v7", [8, 38, 42, 153, 250, 276, 401, 410, 428, 486, 599] * 20, "text"),
        ("PatientID", [*range(35, 110)] * 2, "text"),
        ("site", [*range(35, 60)] * 4, "text"),
    ],
)
def test_padded_measurements_are_numbers_while_ids_and_codes_keep_their_zeros(read, name, cells, kind):
    found = read(f"{name},y\n" + "".join(f"{cell:03},1\n" for cell in cells))[name]
    assert found == [cell if kind == "number" else f"{cell:03}" for cell in cells]


@pytest.mark.parametrize(
    ("cells", "ranges"),
    [
        (["2024-01-04", "2024-05-09", "2024-10-14"], ["1-4", "5-9", "10-14"]),
        (["01.04.2024", "05.09.2024", "01.10.2014", "15-19"], ["1-4", "5-9", "10-14", "15-19"]),
        (["0-2", "5-Mar", "Jun-08", "11. Sep", "Dec-14"], ["0-2", "3-5", "6-8", "9-11", "12-14"]),
    ],
)
def test_ranges_that_excel_turned_into_dates_are_ranges_again(column, cells, ranges):
    assert column(*cells * 3) == (ranges * 3, "text")


@pytest.mark.parametrize(
    "cells", [["2024-01-01", "2024-02-01", "2024-03-01"], ["2021-01-04", "2022-05-09", "2023-10-14"]]
)
def test_a_few_true_dates_stay_dates(column, cells):
    assert column(*cells * 3) == (cells * 3, "date")


@pytest.mark.parametrize("cells", [["<30%", "30-40%", ">40%"], ["0%", "0%", "0%", "1-49%", "50-99%", "100%"]])
def test_bands_of_percent_are_levels(column, cells):
    assert column(*cells) == (cells, "text")


def test_a_percent_means_the_same_in_a_call_as_in_a_file():
    assert [to_number(cell) for cell in ("42%", " 7.0 %", "%", "5%%", "30-40%")] == [42, 7, None, None, None]
    assert level_key("25.0 %") == level_key(25)


def test_text_among_numbers_is_mixed_and_the_numbers_have_points(column):
    assert column("1,5", "<0,5", "2") == (["1.5", "<0,5", "2"], "mixed")


@pytest.mark.parametrize(
    "cells",
    [
        ["<0.5"] * 9 + ["1.5", "2.5"],
        ["0", "1"] * 5 + ["?", "unknown"],
        ["1.5", "2.5", "inf"],
        ["1.5", "2.5", "1e999"],
        [f"{n}.5-" for n in range(20)],
        [*(f"{n}%" for n in range(20, 60, 5)), ">55%"],
        ["25%", "30%", "35%", "not seen"],
        [f"{n} kg" for n in range(60, 80)],
    ],
)
def test_measurements_with_text_never_pass_for_categories(column, cells):
    assert column(*cells)[1] == "mixed"


@pytest.mark.parametrize(
    "cells",
    [["10 mg", "20 mg"], ["<50", "50-64", "65+"], ["1:20", "1:40", "1:80"], ["None", "Mild"], ["None"], ["May"]],
)
def test_categories_are_text(column, cells):
    assert column(*cells) == (cells, "text")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-05",
        "2024-01-05T10:30:00Z",
        "5.1.2024",
        "1/5/24 9:30",
        "05-Jan-2024",
        "05JAN2024",
        "Jan 5, 2024",
        "09:30",
    ],
)
def test_dates_and_times_are_told_from_text(column, cell):
    assert column(cell) == ([cell], "date")


def test_spellings_of_a_level_merge_into_the_commonest(column):
    assert column("YES ", "Yes", "yes", "Yes", "not  known", "Not known")[0] == ["Yes"] * 4 + ["not  known"] * 2


def test_declared_missing_values_match_however_they_are_written(column):
    assert column("999", "999,0", "1,5", "Unknown", missing_values=["999", "unknown"])[0] == [None, None, 1.5, None]
    assert column("a", "999.0", "b", missing_values=["999"])[0] == ["a", None, "b"]


@pytest.mark.parametrize(
    "spellings", [[2, 2.0, "2", " 2.00 ", "+2"], ["Yes", " YES"], [True, "TRUE"], ["é", "e\u0301"]]
)
def test_one_level_has_one_key(spellings):
    assert len(set(map(level_key, spellings))) == 1


@pytest.mark.parametrize("cell", ["", "abc", "1,5", "inf", "nan", "1e999", "1_000", "٣", True, None, [1]])
def test_only_finite_plain_numbers_are_numbers(cell):
    assert to_number(cell) is None


def test_none_is_missing_only_as_a_null():
    assert (is_missing(None), is_missing(" N/A"), is_missing("None")) == (True, True, False)


def test_a_profile_has_quartiles_or_levels_but_no_identifiers(read):
    read("x,sex,id,seen\n4,f,a,1.2.2024\n1,m,b,1.2.2024\n,f,c,1.2.2024\n3,f,d,1.2.2024\n2,,e,1.2.2024\n")
    x, sex, identifier, seen = map(profile, read.table.columns.values())
    assert x == {"name": "x", "type": "number", "n_missing": 1, "min": 1, "quartiles": [1.75, 2.5, 3.25], "max": 4}
    assert sex["levels"] == [{"level": "f", "count": 3}, {"level": "m", "count": 1}]
    assert identifier == {"name": "id", "type": "text", "n_missing": 0, "n_levels": 5}
    assert "levels" not in seen
