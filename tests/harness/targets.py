"""Run exported models where they are meant to run. Each function gives a list of risks for each program.

`columns` maps a name to its cells, where None is an empty one. A risk is None where the program gives none.
"""

import json
import math
import sqlite3
import subprocess

import psycopg

from harness.data import as_csv

R_RUNNER = """
data <- read.csv("patients.csv", check.names = FALSE, encoding = "UTF-8", na.strings = "", stringsAsFactors = TRUE)
options(warn = 2)
invisible(compiler::enableJIT(0))
for (script in commandArgs(TRUE)) {
  source(script)
  cat(sprintf("%.17g", predict_risk(data)), "\\n")
}
"""


def records_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def in_sqlite(queries, columns, table="patients"):
    connection = sqlite3.connect(":memory:")
    try:
        return _selected(connection, "?", queries, columns, table)
    finally:
        connection.close()


def in_postgresql(url, queries, columns, table="patients"):
    with psycopg.connect(url, cursor_factory=psycopg.RawCursor) as connection:
        risks = _selected(connection, "${}", queries, columns, table)
        connection.rollback()
        return risks


def in_r(folder, scripts, columns):
    (folder / "patients.csv").write_bytes(as_csv(columns))
    for number, script in enumerate(scripts):
        (folder / f"{number}.R").write_text(script)
    (folder / "run.R").write_text(R_RUNNER)
    command = ["Rscript", "run.R", *(f"{number}.R" for number in range(len(scripts)))]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [[None if risk == "NA" else float(risk) for risk in line.split()] for line in done.stdout.splitlines()]


def in_pmml(documents, columns):
    from pypmml import Model

    # Numbers are sent as texts to a field that is declared as one, as a CSV reader would.
    risks = []
    for document in documents:
        scorer = Model.fromString(document)
        is_text = {field.name: field.dataType == "string" for field in scorer.inputFields}
        records = [
            {
                name: str(cell) if is_text[name] else cell
                for name, cell in own.items()
                if name in is_text and cell is not None
            }
            for own in records_of(columns)
        ]
        found = [own["probability"] for own in json.loads(scorer.predict(json.dumps(records)))]
        risks.append([None if risk is None or math.isnan(float(risk)) else risk for risk in found])
    return risks


def _selected(connection, marker, queries, columns, table):
    typed = ", ".join(f"{_quoted(name)} {_sql_type(cells)}" for name, cells in columns.items())
    connection.execute(f"CREATE TABLE {_quoted(table)} ({typed})")
    markers = ", ".join(marker.format(place + 1) for place in range(len(columns)))
    rows = list(zip(*columns.values(), strict=True))
    connection.cursor().executemany(f"INSERT INTO {_quoted(table)} VALUES ({markers})", rows)
    risks = []
    for query in queries:
        cursor = connection.execute(query)
        assert [own[0] for own in cursor.description] == [*columns, "probability"]
        risks.append([row[-1] for row in cursor])
    return risks


def _sql_type(cells):
    types = {type(cell) for cell in cells}
    return next(
        name for own, name in {str: "TEXT", float: "FLOAT", int: "INTEGER", bool: "BOOLEAN"}.items() if own in types
    )


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'
