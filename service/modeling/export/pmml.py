"""Print a formula as a RegressionModel in PMML 4.4."""

import re
from importlib.metadata import version
from xml.etree.ElementTree import Element, indent, tostring

from service.errors import Unusable, shown
from service.modeling.design.expression import Constant, Expression, Name, Operation
from service.modeling.export.formula import RESULT
from service.modeling.export.steps import ISO_DATE, NUMERAL, CellText, CellValue, Definition, Formula, Lookup

NAMESPACE = "http://www.dmg.org/PMML-4_4"
FUNCTIONS = {
    "**": "pow", "log": "ln", "missing": "isMissing",
    "<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual", "==": "equal", "!=": "notEqual",
}  # fmt: skip
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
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
        _element("LocalTransformations", *(own for step in formula.steps.items() for own in _fields(*step, formula))),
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


def _fields(name: str, definition: Definition, formula: Formula) -> list[Element]:
    """A step's DerivedField, after any that it needs for a change of type."""
    match definition:
        case CellText(column) if formula.cell_types[column] == "number":
            # A number has no text to look up, so it only matters whether there is one.
            return [_field(name, _call("if", _call("isNotMissing", _reference(column)), _constant("#")), TEXT)]
        case CellText(column):
            text = _call("lowercase", _call("trimBlanks", _reference(column)))
            return [_field(name, _call("if", _call("notEqual", text, _constant("")), text), TEXT)]
        case CellValue(column) if formula.cell_types[column] == "number":
            return [_field(name, _reference(column))]
        case CellValue(_, text, "date"):
            day = _call("substring", _reference(text), _integer(1), _integer(10))
            date = _field(f"{name}_date", _if_matches(text, ISO_DATE, day), {"optype": "ordinal", "dataType": "date"})
            return [date, _field(name, _call("dateDaysSinceYear", _reference(f"{name}_date"), _integer(1970)))]
        case CellValue(_, text):
            return [_field(name, _if_matches(text, NUMERAL, _reference(text)))]
        case Lookup(key, table):
            rows = [_element("row", _text("key", str(old)), _text("value", repr(new))) for old, new in table]
            pair, inline = _element("FieldColumnPair", field=key, column="key"), _element("InlineTable", *rows)
            return [_field(name, _element("MapValues", pair, inline, outputColumn="value", dataType="double"))]
        case _:
            return [_field(name, _expression(definition))]


def _expression(tree: Expression) -> Element:
    match tree:
        case Name(step):
            return _reference(step)
        case Constant(None):
            return _element("Constant", dataType="double", missing="true")
        case Constant(number):
            return _text("Constant", repr(number), dataType="double")
        case Operation("if", (test, then, Constant(None))):
            return _call("if", _expression(test), _expression(then))
        case Operation(operator, operands):
            return _call(FUNCTIONS.get(operator, operator), *map(_expression, operands))


def _if_matches(text: str, pattern: str, then: Element) -> Element:
    return _call("if", _call("matches", _reference(text), _constant(pattern)), then)


def _field(name: str, expression: Element, kind: dict[str, str] = NUMBER) -> Element:
    return _element("DerivedField", expression, name=name, **kind)


def _call(function: str, *arguments: Element) -> Element:
    return _element("Apply", *arguments, function=function)


def _reference(field: str) -> Element:
    return _element("FieldRef", field=field)


def _constant(text: str) -> Element:
    return _text("Constant", text, dataType="string")


def _integer(number: int) -> Element:
    return _text("Constant", str(number), dataType="integer")


def _text(tag: str, text: str, /, **attributes: str) -> Element:
    element = _element(tag, **attributes)
    element.text = text
    return element


def _element(tag: str, /, *children: Element, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    return element
