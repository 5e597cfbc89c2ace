"""Print a formula as one SELECT that both SQLite and PostgreSQL run."""

from itertools import groupby

from service.modeling.design.expression import Constant, Name, Operation
from service.modeling.export.derived import LARGEST_EXPONENT
from service.modeling.export.formula import RESULT
from service.modeling.export.steps import CellText, CellValue, Definition, Formula, Lookup, steps_in

FUNCTIONS = {"log": "ln", "**": "power", "exp": "exp", "sqrt": "sqrt", "abs": "abs"}
SYMBOLS = {"==": "=", "!=": "<>", "and": "AND", "or": "OR"}
DIGITS = "0123456789"
# Without this a planner pastes each step into all that use it, and the query can double in size with every layer.
NO_INLINING = "LIMIT 1 OFFSET 0"


def as_sql(formula: Formula, table: list[str]) -> str:
    """`table` is a name, after that of its schema if it has one.

    The steps are layers of a subquery for each row, so that the answer gains only the one column.
    """
    layers = [[f"{_print(formula.steps[name])} AS {name}" for name in layer] for layer in _layers(formula)]
    terms = "".join(f"\n      + {_number(coefficient)} * {value.column}" for coefficient, value in formula.terms)
    layers.append([f"CAST({_number(formula.intercept)}{terms} AS DOUBLE PRECISION) AS log_odds"])
    queries = []
    for depth, columns in enumerate(layers, 1):
        selected, source = ("SELECT *,", f"FROM layer{depth - 1} ") if depth > 1 else ("SELECT", "")
        listed = ",\n    ".join(columns)
        queries.append(f"  layer{depth} AS ({selected}\n    {listed}\n    {source}{NO_INLINING})")
    risk = (
        f"CASE WHEN log_odds < -{LARGEST_EXPONENT} THEN 0.0 WHEN log_odds > {LARGEST_EXPONENT} THEN 1.0 "
        "ELSE 1.0 / (1.0 + exp(-log_odds)) END"
    )
    body, source = ",\n".join(queries), ".".join(map(_identifier, table))
    return (
        f"SELECT patient.*, (WITH\n{body}\n  SELECT {risk}\n  FROM layer{len(layers)}\n) AS {RESULT}\n"
        f"FROM {source} AS patient\n"
    )


def _layers(formula: Formula) -> list[list[str]]:
    """The steps in groups, each of which uses only earlier groups."""
    depths: dict[str, int] = {}
    for name, definition in formula.steps.items():
        depths[name] = 1 + max((depths[used] for used in steps_in(definition)), default=0)
    return [list(names) for _, names in groupby(sorted(depths, key=depths.__getitem__), depths.__getitem__)]


def _print(definition: Definition) -> str:
    match definition:
        case CellText(column):
            return f"NULLIF(lower(trim(CAST(patient.{_identifier(column)} AS TEXT))), '')"
        case CellValue(column, text, "number" | "code" as kind):
            # SQLite's text of a number has 15 digits. That does for a code, and PostgreSQL's BOOLEAN has no other cast.
            cell = text if kind == "code" else f"patient.{_identifier(column)}"
            return f"CASE WHEN {_is_numeral(text)} THEN CAST({cell} AS DOUBLE PRECISION) END"
        case CellValue(_, text):
            return _day_number(text)
        case Lookup(key, table):
            cases = " ".join(f"WHEN {_print(Constant(old))} THEN {_number(new)}" for old, new in table)
            return f"CASE {key} {cases} END"
        case Name(step):
            return step
        case Constant(None):
            return "CAST(NULL AS DOUBLE PRECISION)"
        case Constant(str(text)):
            return "'" + text.replace("'", "''") + "'"
        case Constant(float(number)):
            return _number(number)
        case Operation("if", (test, then, Constant(None))):
            return f"CASE WHEN {_print(test)} THEN {_print(then)} END"
        case Operation("if", (test, then, otherwise)):
            return f"CASE {_print(test)} WHEN TRUE THEN {_print(then)} WHEN FALSE THEN {_print(otherwise)} END"
        case Operation("missing", (operand,)):
            return f"({_print(operand)} IS NULL)"
        case Operation(operator, operands) if operator in FUNCTIONS:
            return f"{FUNCTIONS[operator]}({', '.join(map(_print, operands))})"
        case Operation(operator, operands):
            return "(" + f" {SYMBOLS.get(operator, operator)} ".join(map(_print, operands)) + ")"
    raise AssertionError(definition)


def _is_numeral(text: str) -> str:
    """A test without regular expressions, which SQLite lacks. It would read any other text, even '', as 0."""
    rest = f"replace(replace({text}, 'e-', 'e'), 'e+', 'e')"
    for characters in ("+-", DIGITS, ".", DIGITS, "e", DIGITS):
        rest = f"ltrim({rest}, '{characters}')"
    return f"{rest} = '' AND substr(ltrim({text}, '+-.'), 1, 1) NOT IN ('', 'e')"


def _day_number(text: str) -> str:
    """Days since 1970 of a text that starts as 2024-01-31, as the two databases share no function for it.

    Years are counted from March, so that a leap day is a year's last, and every five months then have 153 days.
    """
    day = f"substr({text}, 1, 10)"
    is_iso = (
        f"ltrim({day}, '{DIGITS}-') = '' AND length(replace({day}, '-', '')) = 8 "
        f"AND substr({text}, 5, 1) = '-' AND substr({text}, 8, 1) = '-'"
    )
    places = {"y": "1, 4", "m": "6, 2", "d": "9, 2"}
    parts = ", ".join(f"CAST(substr({text}, {place}) AS INTEGER) AS {part}" for part, place in places.items())
    year, month = "(y - (14 - m) / 12)", "(m - 3 + (14 - m) / 12 * 12)"
    days = f"365 * {year} + {year} / 4 - {year} / 100 + {year} / 400 + (153 * {month} + 2) / 5 + d - 719469"
    is_leap = "y / 4 * 4 = y AND (y / 100 * 100 <> y OR y / 400 * 400 = y)"
    length = f"CASE WHEN m IN (4, 6, 9, 11) THEN 30 WHEN m <> 2 THEN 31 WHEN {is_leap} THEN 29 ELSE 28 END"
    exists = f"m BETWEEN 1 AND 12 AND d BETWEEN 1 AND {length}"
    return (
        f"CASE WHEN {is_iso} THEN (SELECT CAST({days} AS DOUBLE PRECISION) "
        f"FROM (SELECT {parts}) AS parts WHERE {exists}) END"
    )


def _number(number: float) -> str:
    return repr(float(number))


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
