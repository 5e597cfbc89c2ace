"""Print a formula as a RegressionModel in PMML 4.4."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from xml.etree.ElementTree import Element, indent, tostring

from service.errors import Unusable, shown
from service.modeling.design.expression import Constant, Expression, Name, Operation
from service.modeling.export.formula import RESULT
from service.modeling.export.steps import (
    ISO_DATE,
    NOTHING,
    NUMERAL,
    CellText,
    CellValue,
    Definition,
    Floor,
    Formula,
    TableLookup,
)

NAMESPACE = "http://www.dmg.org/PMML-4_4"
FUNCTIONS = {
    "**": "pow", "log": "ln", "missing": "isMissing",
    "<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual", "==": "equal", "!=": "notEqual",
}  # fmt: skip
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
STRICT = ("**", "log", "exp", "sqrt", "abs")
"""Some scorers stop when one of these is given a missing value."""
NUMBER = {"optype": "continuous", "dataType": "double"}
TEXT = {"optype": "categorical", "dataType": "string"}


def as_pmml(formula: Formula, title: str) -> str:
    """The regression's target is the probability itself, so the document needs no names for the outcome's values."""
    if RESULT in formula.cell_types:
        raise Unusable("not_exportable", f"An input is named {shown(RESULT)}, as the PMML's output field must be.")
    target = "risk"
    while target in formula.cell_types:
        target += "_"
    fields = [
        _element("DataField", name=name, **(NUMBER if kind == "number" else TEXT))
        for name, kind in (formula.cell_types | {target: "number"}).items()
    ]
    derived = [
        _element(
            "DerivedField", _definition(own, formula), name=name, **(TEXT if isinstance(own, CellText) else NUMBER)
        )
        for name, own in formula.steps.items()
    ]
    predictors = [
        _element("NumericPredictor", name=value.column, coefficient=repr(coefficient))
        for coefficient, value in formula.terms
    ]
    model = _element(
        "RegressionModel",
        _element(
            "MiningSchema",
            *(_element("MiningField", name=name) for name in formula.cell_types),
            _element("MiningField", name=target, usageType="target"),
        ),
        _element("Output", _element("OutputField", name=RESULT, feature="predictedValue", **NUMBER)),
        _element("LocalTransformations", *derived),
        _element("RegressionTable", *predictors, intercept=repr(formula.intercept)),
        functionName="regression",
        normalizationMethod="logit",
    )
    application = _element("Application", name="clinlogit", version=version("clinlogit"))
    header = _element("Header", application, description=title)
    document = _element("PMML", header, _element("DataDictionary", *fields), model, xmlns=NAMESPACE, version="4.4")
    indent(document)
    written = tostring(document, encoding="unicode")
    if NOT_IN_XML.search(written):
        raise Unusable("not_exportable", "A name or a level holds a control character, which XML cannot.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{written}\n'


def _definition(definition: Definition, formula: Formula) -> Element:
    """A DerivedField's expression. The field's own type turns a text of digits into a number."""
    match definition:
        case CellText(column) if formula.cell_types[column] == "number":
            # A number has no text to look up, so it only matters whether there is one.
            return _if_present(_reference(column), _constant("#"))
        case CellText(column):
            text = _call("lowercase", _call("trimBlanks", _reference(column)))
            return _if_present(_reference(column), _call("if", _call("notEqual", text, _constant("")), text))
        case CellValue(column) if formula.cell_types[column] == "number":
            return _reference(column)
        case CellValue(_, text, "date"):
            digits = _call("replace", _reference(text), _constant(f"{ISO_DATE}.*"), _constant("$1$2$3"))
            return _if_matches(text, ISO_DATE, digits)
        case CellValue(_, text):
            return _if_matches(text, NUMERAL, _reference(text))
        case Floor(step):
            return _if_present(_reference(step), _call("floor", _reference(step)))
        case TableLookup(key, table):
            rows = [_element("row", _text("key", str(old)), _text("value", repr(new))) for old, new in table]
            pair, inline = _element("FieldColumnPair", field=key, column="key"), _element("InlineTable", *rows)
            return _element("MapValues", pair, inline, outputColumn="value", dataType="double")
        case _:
            return _expression(definition)


def _expression(tree: Expression) -> Element:
    match tree:
        case Name(step):
            return _reference(step)
        case Constant(None):
            return _element("Constant", dataType="double", missing="true")
        case Constant(number):
            return _text("Constant", repr(number), dataType="double")
        case Operation("if", (test, then, otherwise)):
            branches = (then,) if otherwise == NOTHING else (then, otherwise)
            chosen = _call("if", *map(_expression, (test, *branches)))
            # By the standard a comparison with a missing value is missing, but some scorers make it true or false.
            return _if_all_present(_compared(test), chosen)
        case Operation(operator, operands):
            called = _call(FUNCTIONS.get(operator, operator), *map(_expression, operands))
            return _if_all_present(operands, called) if operator in STRICT else called


def _compared(test: Expression) -> list[Expression]:
    """The operands of a test's comparisons."""
    if not isinstance(test, Operation) or test.operator == "missing":
        return []
    if test.operator in ("and", "or"):
        return list(dict.fromkeys(operand for part in test.operands for operand in _compared(part)))
    return list(test.operands)


def _if_all_present(operands: Iterable[Expression], then: Element) -> Element:
    for operand in operands:
        if operand == NOTHING or not isinstance(operand, Constant):
            then = _if_present(_expression(operand), then)
    return then


def _if_matches(text: str, pattern: str, then: Element) -> Element:
    matched = _call("if", _call("matches", _reference(text), _constant(pattern)), then)
    return _if_present(_reference(text), matched)


def _if_present(operand: Element, then: Element) -> Element:
    return _call("if", _call("isNotMissing", operand), then)


def _call(function: str, *arguments: Element) -> Element:
    return _element("Apply", *arguments, function=function)


def _reference(field: str) -> Element:
    return _element("FieldRef", field=field)


def _constant(text: str) -> Element:
    return _text("Constant", text, dataType="string")


def _text(tag: str, text: str, /, **attributes: str) -> Element:
    element = _element(tag, **attributes)
    element.text = text
    return element


def _element(tag: str, /, *children: Element, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    return element
