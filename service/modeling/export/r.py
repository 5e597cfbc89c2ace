"""Print a formula as a function in base R."""

from service.modeling.design.expression import Constant, Name, Operation
from service.modeling.export.steps import (
    ISO_DATE,
    NUMERAL,
    CellText,
    CellValue,
    Definition,
    Floor,
    Formula,
    TableLookup,
)

FUNCTIONS = {"if": "choose", "missing": "is.na", "log": "log", "exp": "exp", "sqrt": "sqrt", "abs": "abs"}
SYMBOLS = {"**": "^", "and": "&", "or": "|"}
HELPERS = """\
  n <- nrow(data)
  choose <- function(test, then, otherwise) as.numeric(ifelse(rep_len(test, n), then, otherwise))
  cell_text <- function(cells) {
    text <- tolower(trimws(as.character(cells)))
    replace(text, text %in% "", NA)
  }
  cell_number <- function(cells, text) {
    as.numeric(if (is.numeric(cells)) cells else replace(text, !grepl(numeral, text, perl = TRUE), NA))
  }
  date_digits <- function(text) {
    as.numeric(gsub("-", "", substr(replace(text, !grepl(iso_date, text, perl = TRUE), NA), 1, 10)))
  }
"""


def as_r(formula: Formula, title: str) -> str:
    """The script is in ASCII, so that it is read alike in every locale."""
    columns = ", ".join(map(_string, formula.cell_types))
    steps = "".join(f"  {name} <- {_print(definition)}\n" for name, definition in formula.steps.items())
    terms = "".join(f" +\n    {coefficient!r} * {value.column}" for coefficient, value in formula.terms)
    return (
        f"# {_string(title)[1:-1]}\n"
        "# Gives a probability for each row of a data frame, or NA where the model cannot use the row.\n"
        "predict_risk <- function(data) {\n"
        "  data <- as.data.frame(data, optional = TRUE)\n"
        f"  absent <- setdiff(c({columns}), names(data))\n"
        '  if (length(absent)) stop("These columns are absent: ", paste(absent, collapse = ", "))\n'
        f"  numeral <- {_string(NUMERAL)}\n  iso_date <- {_string(ISO_DATE)}\n"
        f"{HELPERS}\n{steps}\n"
        f"  log_odds <- rep_len({formula.intercept!r}, n){terms}\n"
        "  1 / (1 + exp(-log_odds))\n"
        "}\n"
    )


def _print(definition: Definition) -> str:
    match definition:
        case CellText(column):
            return f"cell_text(data[[{_string(column)}]])"
        case CellValue(_, text, "date"):
            return f"date_digits({text})"
        case Floor(step):
            return f"floor({step})"
        case CellValue(column, text):
            return f"cell_number(data[[{_string(column)}]], {text})"
        case TableLookup(key, table):
            keys, values = (", ".join(_print(Constant(own)) for own in side) for side in zip(*table, strict=True))
            return f"c({values})[match({key}, c({keys}))]"
        case Name(step):
            return step
        case Constant(None):
            return "NA_real_"
        case Constant(str(text)):
            return _string(text)
        case Constant(number):
            return f"({number!r})" if repr(number).startswith("-") else repr(number)
        case Operation(operator, operands) if operator in FUNCTIONS:
            return f"{FUNCTIONS[operator]}({', '.join(map(_print, operands))})"
        case Operation(operator, operands):
            return "(" + f" {SYMBOLS.get(operator, operator)} ".join(map(_print, operands)) + ")"


def _string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(letter if " " <= letter <= "~" else f"\\U{{{ord(letter):x}}}" for letter in escaped) + '"'
