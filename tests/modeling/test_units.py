import subprocess
import sys

import pytest

from service.errors import Unusable
from service.modeling.design import units
from service.modeling.design.units import convert


@pytest.mark.parametrize(
    ("value", "unit", "target", "expected"),
    [
        (1, "[lb_av]", "kg", 0.45359237),
        (98.6, "[degF]", "Cel", 37),
        (760, "mm[Hg]", "kPa", 101.325),
        (5, "m[IU]/mL", "[IU]/L", 5),
        (600, "ng{FEU}/mL", "mg{FEU}/L", 0.6),
        (72, "{beats}/min", "/min", 72),
        (72, "/min", "{beats}/min", 72),
        (72, "1/min", "{Beats}/min", 72),
        (7, "10*3{cells}/uL", "10*9/L", 7),
        (21, "{score}", "1", 21),
        (1, "mL/s/{1.73_m2}", "mL/min/{1.73m2}", 60),
    ],
)
def test_a_value_is_converted_as_its_units_are_defined(value, unit, target, expected):
    assert convert(value, unit, target) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ng{DDU}/mL", "ng{FEU}/mL"),
        ("ng/mL", "ng{FEU}/mL"),
        ("mL/min", "mL/min/{1.73_m2}"),
        ("{beats}/min", "{breaths}/min"),
        ("{Log_copies}/mL", "/mL"),
        ("mg/g{creat}", "mg{creat}/g"),
        ("mg/{24.h}", "mg"),
        ("/[HPF]", "/[LPF]"),
        ("[CFU]/mL", "[PFU]/mL"),
        ("mmol/mol", "%"),
    ],
)
def test_units_that_measure_different_things_are_not_converted(one, other):
    for unit, target in ((one, other), (other, one)):
        with pytest.raises(Unusable, match="inconvertible_unit"):
            convert(1, unit, target)


@pytest.mark.parametrize("unit", ["mmHg", "m{a}g", "{open", "", "g" * 65])
def test_what_is_not_ucum_is_named_as_such(unit):
    with pytest.raises(Unusable, match="unknown_unit"):
        convert(1, unit, "mg")


@pytest.mark.parametrize("unit", ["kg", "years"])
def test_a_wrong_unit_is_worked_out_once(unit, monkeypatch):
    with pytest.raises(Unusable):
        convert(1, unit, "a")
    monkeypatch.delattr(units, "_ucum")
    with pytest.raises(Unusable):
        convert(2, unit, "a")


def test_simultaneous_first_conversions_all_succeed():
    program = """
from concurrent.futures import ThreadPoolExecutor
from service.modeling.design.units import convert
print(*ThreadPoolExecutor(4).map(convert, [1] * 4, ["[in_i]", "[ft_i]", "[yd_i]", "m"], ["cm"] * 4))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "2.54",
        "30.48",
        "91.44",
        "100.0",
    ]
