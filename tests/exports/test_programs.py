"""SQL, PMML and R give the service's own risks, or none where it refuses."""

import itertools
import math
import random

import numpy as np
import pytest
from harness.data import as_csv, clinic, logistic, unique
from harness.targets import in_pmml, in_postgresql, in_r, in_sqlite, records_of

from service.errors import Unusable
from service.modeling.export.formula import formula_of
from service.modeling.export.pmml import as_pmml
from service.modeling.export.r import as_r
from service.modeling.export.sql import as_sql
from service.modeling.fit.importing import Equation, import_equation
from service.modeling.predict.patients import from_records
from service.modeling.predict.scoring import score
from service.settings import Limits

PRINTERS = {
    "sql": lambda formula: as_sql(formula, ["patients"]),
    "pmml": lambda formula: as_pmml(formula, "A model"),
    "r": lambda formula: as_r(formula, "A model"),
}
LEVELS = {"sex": ["female", "male"], "stage": [1, 2, "2b", 3]}
EXPRESSIONS = [
    *(f"a {symbol} b" for symbol in ("+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=", "and", "or")),
    *(f"{function}(a)" for function in ("log", "log2", "log10", "exp", "sqrt", "abs", "missing", "-", "not ")),
    *("min(a, b, 1)", "max(a, -b)", "a ** 2", "a ** -1", "a ^ 0.5", "(-2) ** 3 * a", "abs(a) ** b", "1 / 2 * a"),
    *("1 / (1 + exp(300 * a))", "a - -2", "a + log(0)", "a / 0", "a if 1 > 0 else b", "0 < a < b"),
    *("log(a) if a > 0 else b", "None if a > 1 else a", "a > 0 and log(a) < 1", "a <= 0 or log(a) < 1"),
    *("missing(a) or a < 1", "b if missing(a) else a", "missing(log(a))", "missing(a + log(b))"),
    *("missing(a if b > 0 else None)", "missing(sex)", "a in [0, 2.5]", "sex == 'MALE'", "sex not in ['male', 'x']"),
    *("stage + 1", "stage in [1, 3]", "stage == '2b'", "sex == ('male' if a > 0 else 'other')", "sex != stage"),
    *("days(born, '2024-03-01') / 20000", "days('2000-01-01', born) > 0", "missing(born) or days(born, born) == 1"),
    "abs(" * 50 + "a / b" + ")" * 50,
]


@pytest.fixture(params=["sqlite", "postgresql", "pmml", "r"])
def target(request, tmp_path):
    """The format, and a function from programs and columns to risks."""
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        return "sql", lambda *arguments: in_postgresql(url, *arguments)
    runners = {"sqlite": in_sqlite, "pmml": in_pmml, "r": lambda *arguments: in_r(tmp_path, *arguments)}
    return request.param.replace("sqlite", "sql"), runners[request.param]


def equation(coefficients, **options):
    coefficients = {"(Intercept)": -0.5} | coefficients
    return import_equation(Equation(outcome="y", coefficients=coefficients, **options), Limits())


def model_of(expression):
    levels = {name: own for name, own in LEVELS.items() if name in expression}
    ranges = (
        {"a": [-5, 5]} if "a" in expression.replace("abs", "").translate({ord(c): " " for c in "(),-"}).split() else {}
    )
    return equation({"x": 0.3}, derive={"x": expression}, levels=levels, ranges=ranges)


def random_expression(generator, depth):
    if depth == 0:
        return generator.choice(["a", "b", "a", "b", "0", "2", "stage", "(sex == 'male')"])
    shape = generator.choice([
        "({} + {})", "({} / {})", "({} and {})", "({} or {})", "({} > {})", "min({}, {})", "log({})", "sqrt({})",
        "missing({})", "({} if {} else {})", "(None if {} else {})", "({} in [0, 1])", "({} ** 2)",
    ])  # fmt: skip
    return shape.format(*(random_expression(generator, generator.randrange(depth)) for _ in range(3)))


def patients():
    pairs = list(itertools.product([-2.0, 0.0, 1.0, 2.5, 9.0, None], [-1.5, 0.0, 2.5, None]))
    others = {
        "sex": ["male", " Female ", None, "MALE", "unknown"],
        "stage": ["1", "2.0", "2B", "3", None, "4", "2"],
        "born": ["1960-02-29", "2000-03-01 08:30", None, "1900-02-28", "31-01-2024", "2000-02-29", "1999-12-31"],
    }
    cycled = {name: list(itertools.islice(itertools.cycle(cells), len(pairs))) for name, cells in others.items()}
    return {"a": [a for a, _ in pairs], "b": [b for _, b in pairs], **cycled}


def served(model, columns):
    risks = score(model, from_records(model.design, records_of(columns)), extrapolate=False).probability
    return [None if math.isnan(risk) else risk for risk in risks.tolist()]


def exported(service, model, form, **query):
    response = service.http.get(f"/models/{model}/export", params={"format": form, **query})
    assert response.status_code == 200, response.text
    return response.text


def test_every_expression_is_calculated_as_the_service_does(target):
    form, run = target
    generator, models = random.Random(1), {expression: model_of(expression) for expression in EXPRESSIONS}
    while len(models) < len(EXPRESSIONS) + 25:
        expression = f"{random_expression(generator, 4)} + 0 * missing(b)"
        models[expression] = model_of(expression)
    columns = patients()

    found = run([PRINTERS[form](formula_of(model)) for model in models.values()], columns)

    for (expression, model), risks in zip(models.items(), found, strict=True):
        assert risks == pytest.approx(served(model, columns), abs=1e-12), expression


def test_a_cell_that_is_no_value_gives_no_risk(target):
    form, run = target
    texts = ["2", " -1.5e-1", ".5", "", "abc", "10-20", "1.2.3", "e5", "-", "NA", "<5", "1,5"]
    model = equation({"x": 1})
    model = model.changed(design=model.design.changed(inputs=[model.design.inputs[0].changed(recode={"<5": 2.5})]))
    dates = ["2023-02-29", "1900-02-29", "2024-13-01", "2024-04-31", "2024-1-1x", "soon"] * 2
    dated = equation({"x": 0.001}, derive={"x": "days(day, '2024-01-01')"})

    numbers, days = run([PRINTERS[form](formula_of(own)) for own in (model, dated)], {"x": texts, "day": dates})

    values = [2, -0.15, 0.5, *[None] * 7, 2.5, None]
    assert numbers == pytest.approx([value and logistic(value - 0.5) for value in values])
    assert days == [None] * 12


AGE, WARD, SMOKER = 'age "at" <entry> & `so`', "ward's \\ $1 -- %s ?", "Größe; DROP"
WARDS = {"north": 'O\'Neil "A"', "south": "Süd [<&>]\\", "west": "ÖST"}


@pytest.fixture(scope="module")
def study(lite):
    """A trained model with every kind of term, new patients, and the service's risks for them."""
    data = clinic(400)
    columns = {
        AGE: data["age"].tolist(),
        WARD: [WARDS[ward] for ward in data["ward"]],
        SMOKER: data["smoker"].tolist(),
        "ldl": [999.0, *data["ldl"][1:].tolist()],
        "region": (np.arange(400) % 4 + 1).tolist(),
        "exposure": data["noise"].tolist(),
    }
    recipe = {
        "recode": {"ldl": {"999": None}, "region": {"4": 3}},
        "derive": {"log_ldl": "log(ldl)", "band": "'high' if ldl > 3.2 else 'low'", "shift": "exposure / 10"},
        "predictors": [AGE, WARD, SMOKER, "region", "log_ldl", "band"],
        "categorical": ["region"],
        "splines": {AGE: 5, "log_ldl": 3},
        "interactions": [[AGE, WARD], ["log_ldl", SMOKER]],
    }
    model = lite.train(as_csv(columns | {"y": data["y"]}), offset="shift", as_is=True, **recipe)["id"]
    usable = [*records_of(columns)[1:40], records_of(columns)[1] | {AGE: 85.0, WARD: ' o\'neil "a" '}]
    usable.append(usable[0] | {WARD: "Öst"})
    faults = [{AGE: 900.0}, {AGE: None}, {WARD: "east"}, {WARD: None}, {SMOKER: 2}, {"ldl": 999.0}, {"region": 5}]
    everyone = [*usable, *(usable[0] | fault for fault in faults)]
    risks = [own["probability"] for own in lite.predict(model, usable)] + [None] * len(faults)
    return model, {name: [own[name] for own in everyone] for name in columns}, risks


def test_a_trained_model_with_awkward_names_gives_the_same_risks(lite, study, target):
    (form, run), (model, columns, risks) = target, study
    assert run([exported(lite, model, form)], columns)[0] == pytest.approx(risks, abs=1e-12)


def test_ticks_blanks_and_extreme_log_odds(target):
    form, run = target
    model = equation({"tick[yes]": 1, "flag": 2, "x": 1}, levels={"tick": ["no", "yes"]})
    tick, flag, x = model.design.inputs
    inputs = [tick.changed(recode={"": "no", "x": "yes"}), flag.changed(binary=True, fences=(0, 1)), x]
    program = PRINTERS[form](formula_of(model.changed(design=model.design.changed(inputs=inputs))))
    flags = [1, 0, 1, 1] if form == "pmml" else [True, False, True, True]

    (risks,) = run([program], {"tick": ["X", None, "no", "no"], "flag": flags, "x": [0.0, 0.0, 5000.0, -5000.0]})

    assert risks == pytest.approx([logistic(2.5), logistic(-0.5), 1, 0])


def test_a_model_of_500_terms_or_of_none_runs(target):
    form, run = target
    columns = {f"x{number}": [number / 1000, -1.0] for number in range(500)}
    models = equation(dict.fromkeys(columns, 0.01)), equation({})
    wide, constant = run([PRINTERS[form](formula_of(model)) for model in models], columns)
    assert wide == pytest.approx([logistic(0.01 * 124.75 - 0.5), logistic(-5.5)])
    assert constant == pytest.approx([logistic(-0.5)] * 2)


def test_the_table_is_quoted_and_the_file_is_named(lite, study):
    model, columns, risks = study
    table = 'my "own"; table'
    query = exported(lite, model, "sql", table=table, table_schema="main")
    assert in_sqlite([query], columns, table)[0] == pytest.approx(risks)
    disposition = lite.http.get(f"/models/{model}/export?format=r").headers["content-disposition"]
    assert disposition == f'attachment; filename="{model.replace("@", "-")}.R"'


@pytest.mark.parametrize("query", [{"format": "onnx"}, {"format": "r", "table": "t"}, {"format": "sql", "table": ""}])
def test_an_unusable_query_is_refused(lite, study, query):
    assert lite.get(f"/models/{study[0]}/export", 422, **query)["code"] == "invalid_request"


@pytest.mark.parametrize("name", ["probability", "bell\a"])
def test_what_pmml_cannot_hold_is_refused(name):
    with pytest.raises(Unusable, match="not_exportable"):
        as_pmml(formula_of(equation({name: 1})), unique("model"))
