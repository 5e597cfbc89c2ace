"""Expressions mean what they mean in Python, and gaps and impossible results never pass for numbers."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.modeling.design.calculation import calculate, column_of, operand_of
from service.modeling.design.expression import InvalidExpression, parse
from service.tables.table import Labels, Numbers, Table

NAN, INF = math.nan, math.inf
TABLE = Table(
    [
        Numbers("x", np.array([0, 4, NAN])),
        Numbers("µg", np.array([1.0, 2, 3])),
        Numbers("heart rate", np.array([60.0, 70, 80])),
        Labels("stage", np.array([0, 1, -1], np.int32), ["II", "iii"]),
        Labels("site", np.array([0, 1, 1], np.int32), ["01", "12"]),
        Labels("born", np.array([0, 1, -1], np.int32), ["28.02.2020", "01.03.2020"], "date"),
        Labels("seen", np.array([0, 0, 0], np.int32), ["2020-03-02 14:30"], "date"),
    ]
)


def calculated(text):
    return calculate(parse(text), lambda name: operand_of(TABLE[name]), 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + x ^ 2 / 4", [1, 5, NAN]),
        ("-2 ** 2 + µg", [-3, -2, -1]),
        ("col('heart rate') / 10", [6, 7, 8]),
        ("min(x, 3, µg)", [0, 2, NAN]),
        ("1 < µg <= 2", [0, 1, 0]),
        ("µg +\n µg", [2, 4, 6]),
        ("x ** 0", [1, 1, NAN]),
        ("x > 1 or µg > 0", [1, 1, NAN]),
        ("x < 1 or missing(x)", [1, 0, 1]),
        ("not missing(x) and x > 1", [0, 1, 0]),
        ("0 if missing(x) else x", [0, 4, 0]),
        ("None if x > 3 else x", [0, NAN, NAN]),
        ("log(x)", [INF, math.log(4), NAN]),
        ("exp(log(x))", [INF, 4, NAN]),
        ("1 / x > 0", [INF, 1, NAN]),
        ("log2(x) if x > 0 else -1", [-1, 2, NAN]),
        ("x > 0 and log(x) > 1", [0, 1, NAN]),
        ("stage in [' III', 'IV']", [0, 1, NAN]),
        ("stage not in ['ii']", [0, 1, NAN]),
        ("stage != 'a^b'", [1, 1, NAN]),
        ("site < 10", [1, 0, 0]),
        ("days(born, seen)", [3, 1, NAN]),
        ("born >= '2020-02-29'", [0, 1, NAN]),
    ],
)
def test_a_result_is_the_one_worked_out_by_hand(text, expected):
    np.testing.assert_allclose(calculated(text).values, expected)


def test_a_result_in_text_is_a_category():
    column = column_of("band", calculated("'low' if x < 1 else stage"))

    assert [column.levels[code] if code >= 0 else None for code in column.codes] == ["low", "iii", None]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "x +",
        "x = 1",
        "x.real",
        "x[0]",
        "open('x')",
        "__import__('os')",
        "lambda: 1",
        "x % 2",
        "x is None",
        "x > 1 & x < 3",
        "stage == ''",
        r"'\ud800' if x > 1 else 'a'",
        r"col('\ud800')",
        "x == None",
        "x in stage",
        "min(x)",
        "1e999",
        "x\0",
        "stage + 1",
        "stage < 'III'",
        "born + 1",
        "days(x, seen)",
        "(" * 500 + "x" + ")" * 500,
        "-" * 1500 + "x",
        "+".join("x" * 900),
        "x" + " " * 2000,
        "1 < (1 < x < 2) < 2",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_anything_else_is_refused(text):
    with pytest.raises(InvalidExpression):
        calculated(text)


X = TABLE["µg"].values
FORMS = {
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
    "({} * {})": operator.mul,
    "max({}, {})": np.maximum,
    "({} < {})": lambda first, second: 1.0 * (first < second),
    "({} and not {})": lambda first, second: 1.0 * ((first != 0) & (second == 0)),
    "({} if µg > 1 else {})": lambda first, second: np.where(X > 1, first, second),
}


def joined(form, first, second):
    return form.format(first[0], second[0]), FORMS[form](first[1], second[1])


@given(
    st.recursive(
        st.sampled_from([("µg", X), ("2", 0 * X + 2), ("-0.5", 0 * X - 0.5)]),
        lambda parts: st.builds(joined, st.sampled_from(list(FORMS)), parts, parts),
        max_leaves=12,
    )
)
def test_a_text_gives_the_values_that_were_built_beside_it(built):
    text, expected = built

    np.testing.assert_allclose(calculated(text).values, expected)
