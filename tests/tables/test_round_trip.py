"""Any table, saved in any dialect, reads back as itself."""

import contextlib
import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from service.errors import Unusable

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)
NAMES = ["age", "Größe", "dose, mg", "a;b", "body weight", "µmol/l", 'the "score"', "y|n"]
LEVELS = ["yes", "None", "männlich", "a, b", "c;d", "type 2", 'say "no"', "two\nlines", "x|y", "tab\tbed"]
CELLS = {
    "whole": st.integers(-(10**7), 10**7),
    "fraction": st.floats(-1e6, 1e6) | st.integers(-(10**7), 10**7).map(lambda n: n / 1000),
    "level": st.sampled_from(LEVELS),
    "id": st.integers(0, 999).map("{:05}".format),
    "date": st.dates().map(str),
}


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True))
    n_rows = draw(st.integers(3, 8))
    # The first column has no gaps, so that no row is blank.
    table = {names[0]: draw(st.lists(CELLS["whole"], min_size=n_rows, max_size=n_rows))}
    for name in names[1:]:
        cells = CELLS[draw(st.sampled_from(list(CELLS)))]
        table[name] = draw(st.lists(st.none() | cells | cells, min_size=n_rows, max_size=n_rows))
    times = draw(st.sampled_from([1, 500]))
    return {name: cells * times for name, cells in table.items()}


DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "grouped": st.booleans(),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "gap": st.sampled_from(["", "NA", "."]),
        "above": st.sampled_from(["", "sep={}\n", "Outcomes\n\n", "Outcomes{}\n"]),
        "empty_columns": st.sampled_from([0, 0, 2]),
        "empty_rows": st.sampled_from([0, 0, 1]),
    }
)


def saved(table, delimiter, decimal, grouped, quoting, line_end, encoding, gap, above, empty_columns, empty_rows):
    def written(cell):
        if isinstance(cell, int | float):
            text = f"{cell:,}" if grouped else repr(cell)
            return text.translate(str.maketrans(".,", ",.")) if decimal == "," else text
        return gap if cell is None else cell

    text = io.StringIO()
    text.write(above.format(delimiter).replace("\n", line_end))
    for row in [table, *zip(*table.values(), strict=True)]:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting).writerow([*map(written, row), *[""] * empty_columns])
        text.write(line.getvalue().removesuffix("\r\n") + line_end * (1 + empty_rows))
    return text.getvalue().encode(encoding)


@SEEDED
@given(tables(), DIALECTS)
def test_a_table_reads_back_as_itself_or_asks(read, table, dialect):
    content = saved(table, **dialect)
    # No spreadsheet groups with points between commas or pipes, where `1.234` alone is taken for a fraction.
    unheard_of = dialect["decimal"] == "," and dialect["grouped"] and dialect["delimiter"] in ",|"
    options = {"decimal": "," if unheard_of else None}
    try:
        found = read(content, **options)
    except Unusable as error:
        truth = {"ambiguous_decimal": {"decimal": dialect["decimal"]}, "ambiguous_encoding": {"encoding": "cp1252"}}
        if error.code not in truth:
            raise AssertionError(error.detail) from error
        for question in error.extra["questions"]:
            options |= truth[question["code"]]
        found = read(content, **options)
    assert found == table


@SEEDED
@given(st.binary(max_size=60) | st.text('ab1.,;"\t \n\r[]{}:\0é', max_size=60), st.sampled_from([1, 400]))
def test_any_bytes_are_read_or_refused_for_a_known_cause(read, content, times):
    with contextlib.suppress(Unusable):
        assert len(set(map(len, read(content * times).values()))) == 1
