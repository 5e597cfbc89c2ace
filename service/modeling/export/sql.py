"""Print a formula as one SELECT that both SQLite and PostgreSQL run."""

from service.modeling.design.expression import Constant, Name, Operation
from service.modeling.export.derived import LARGEST_EXPONENT
from service.modeling.export.formula import RESULT
from service.modeling.export.steps import CellText, CellValue, Definition, Floor, Formula, TableLookup, steps_in

FUNCTIONS = {"log": "ln", "**": "power", "exp": "exp", "sqrt": "sqrt", "abs": "abs"}
SYMBOLS = {"==": "=", "!=": "<>", "and": "AND", "or": "OR"}
DIGITS = "0123456789"
# Without this a planner pastes each step into all that use it, and the query can double in size with every layer.
NO_INLINING = "LIMIT 1 OFFSET 0"


def as_sql(formula: Formula, table: list[str]) -> str:
    """`table` is a name, after that of its schema if it has one.

    The steps are layers of a subquery for each row, so that the answer gains only the one column.
    """
    terms = "".join(f"\n      + {_number(coefficient)} * {value.column}" for coefficient, value in formula.terms)
    layers = [*_layers(formula), [f"CAST({_number(formula.intercept)}{terms} AS DOUBLE PRECISION) AS log_odds"]]
    queries = []
    for depth, columns in enumerate(layers, 1):
        listed, source = ",\n    ".join(columns), f"FROM layer{depth - 1} " if depth > 1 else ""
        queries.append(f"  layer{depth} AS (SELECT\n    {listed}\n    {source}{NO_INLINING})")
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
    """The columns of each layer: steps that use only the layer before, and what later layers need of that one."""
    depths: dict[str, int] = {}
    for name, definition in formula.steps.items():
        depths[name] = 1 + max((depths[used] for used in steps_in(definition)), default=0)
    layers, needed = list[list[str]](), {value.column for _, value in formula.terms}
    for depth in range(max(depths.values(), default=0), 0, -1):
        own = [name for name in formula.steps if depths[name] == depth]
        passed_on = [name for name in formula.steps if depths[name] < depth and name in needed]
        columns = [f"{_print(formula.steps[name])} AS {name}" for name in own]
        layers.append([", ".join(passed_on), *columns] if passed_on else columns)
        needed.update(used for name in own for used in steps_in(formula.steps[name]))
    return layers[::-1]


def _print(definition: Definition) -> str:
    match definition:
        case CellText(column):
            return f"NULLIF(lower(trim(CAST(patient.{_identifier(column)} AS TEXT))), '')"
        case CellValue(column, text, "number" | "code" as kind):
            # SQLite's text of a number has 15 digits. That does for a code, and PostgreSQL's BOOLEAN has no other cast.
            cell = text if kind == "code" else f"patient.{_identifier(column)}"
            return f"CASE WHEN {_is_numeral(text)} THEN CAST({cell} AS DOUBLE PRECISION) END"
        case CellValue(_, text):
            return _date_digits(text)
        case Floor(step):
            return f"floor({step})"
        case TableLookup(key, table):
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


def _date_digits(text: str) -> str:
    """Of a text that starts as 2024-01-31."""
    digits = f"replace(substr({text}, 1, 10), '-', '')"
    has_dashes = f"substr({text}, 5, 1) = '-' AND substr({text}, 8, 1) = '-'"
    is_date = f"{has_dashes} AND length({digits}) = 8 AND ltrim({digits}, '{DIGITS}') = ''"
    return f"CASE WHEN {is_date} THEN CAST({digits} AS DOUBLE PRECISION) END"


def _number(number: float) -> str:
    return repr(float(number))


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
