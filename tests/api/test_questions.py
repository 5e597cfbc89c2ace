"""Doubtful data get every question at once, the first answers give the clean file's model, and sound data get none."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from harness.data import as_csv, clinic, estimates
from sklearn.datasets import load_breast_cancer

from service.questions import merged

N = 400
FIRST = np.arange(N) < 12
EVERY_THIRD = np.arange(N) % 3 == 0
CLEAN = clinic(N) | {"glucose": np.random.default_rng(1).normal(100, 18, N).round()}
GRADED = CLEAN | {"grade": np.arange(N) % 5 + 1, "v": np.random.default_rng(5).lognormal(0, 0.3, N).round(2)}
NUMBERED = CLEAN | {"row_id": np.arange(N)}


def spoiled(name, value, rows=FIRST, source=CLEAN):
    return source | {name: np.where(rows, value, source[name].astype(object))}


def without(rows, source=CLEAN):
    return {name: values[~rows] for name, values in source.items()}


def questions(service, columns, path="/models", **request):
    content = columns if isinstance(columns, bytes) else as_csv(columns)
    request = ({"outcome": "y"} if path == "/models" else {}) | request | {"dataset": service.upload(content)}
    problem = service.post(path, 422, **request)
    assert problem["code"] == problem["questions"][0]["code"]
    return request, problem["questions"]


def answered(request, asked, choice=0):
    for question in asked:
        request = merged(request, question["answers"][choice]["set"])
    return request


def slopes(model):
    return sorted(np.abs(list(estimates(model).values())[1:]))


KINDS = {
    "a code": ("missing_code", spoiled("ldl", 999), without(FIRST)),
    "two codes": ("missing_code", spoiled("age", np.resize([777, 999], N)), without(FIRST)),
    "a negative code": ("missing_code", spoiled("age", -1), without(FIRST)),
    "a nine in a binary column": ("missing_code", spoiled("smoker", 9), without(FIRST)),
    "a rarer negative code": ("missing_code", spoiled("glucose", np.resize([-5, -6], N)), without(FIRST)),
    "minus one in a binary column": ("missing_code", spoiled("smoker", -1), without(FIRST)),
    "a nine on a scale": ("missing_code", spoiled("grade", 9, source=GRADED), without(FIRST, GRADED)),
    "zeros under a neutral name": ("missing_code", spoiled("v", 0, source=GRADED), without(FIRST, GRADED)),
    "a code among words": ("missing_code", spoiled("ward", "99"), without(FIRST)),
    "an abbreviated gap": ("missing_code", spoiled("ward", "n.d."), without(FIRST)),
    "zeros": ("missing_code", spoiled("glucose", 0), without(FIRST)),
    "a mark": ("missing_code", spoiled("ward", "?"), without(FIRST)),
    "a mark among numbers": ("not_a_number", spoiled("ldl", "?"), without(FIRST)),
    "a limit": ("not_a_number", spoiled("ldl", "<2"), spoiled("ldl", 1)),
    "another unit": ("two_units", spoiled("ldl", CLEAN["ldl"] * 38.67), without(FIRST)),
    "a slipped point": ("two_units", spoiled("glucose", 9.5, np.arange(N) == 0), without(np.arange(N) == 0)),
    "ticks": ("ticks_and_blanks", CLEAN | {"smoker": np.where(CLEAN["smoker"], "x", "")}, CLEAN),
    "several ticks": (
        "ticks_and_blanks",
        CLEAN | {"smoker": np.where(CLEAN["smoker"], np.resize(["x", "yes", "✓"], N), "")},
        CLEAN,
    ),
    "a ticked outcome": ("outcome_not_binary", CLEAN | {"y": np.where(CLEAN["y"], "x", "")}, CLEAN),
    "an accent": ("two_spellings", spoiled("ward", "wést", FIRST & (CLEAN["ward"] == "west")), CLEAN),
    "an abbreviation": ("two_spellings", spoiled("ward", "nor.", FIRST & (CLEAN["ward"] == "north")), CLEAN),
    "signs and words": (
        "two_spellings",
        CLEAN | {"smoker": np.array([["neg", "pos"], ["-", "+"]])[FIRST.astype(int), CLEAN["smoker"].astype(int)]},
        CLEAN,
    ),
    "two spellings": ("two_spellings", spoiled("ward", "N", FIRST & (CLEAN["ward"] == "north")), CLEAN),
    "a full stop": ("two_spellings", spoiled("ward", "west.", FIRST & (CLEAN["ward"] == "west")), CLEAN),
    "copies": ("copied_rows", {name: np.r_[values, values[:100]] for name, values in CLEAN.items()}, CLEAN),
    "a file twice over": ("copied_rows", {name: np.tile(values, 2) for name, values in NUMBERED.items()}, CLEAN),
    "a code in the outcome": ("outcome_not_binary", spoiled("y", 9), without(FIRST)),
    "unknown outcomes": ("unknown_outcomes", spoiled("y", None, EVERY_THIRD), without(EVERY_THIRD)),
    "an event": ("event_needed", CLEAN | {"y": np.where(CLEAN["y"], "case", "control")}, CLEAN),
    "a leak": ("possible_leak", CLEAN | {"stay": CLEAN["y"] + CLEAN["ldl"] / 10}, CLEAN),
    "an empty column": ("mostly_missing", CLEAN | {"crp": np.where(EVERY_THIRD, CLEAN["ldl"], np.nan)}, CLEAN),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_answer_gives_the_clean_files_model_and_every_answer_a_model(lite, kind):
    code, messy, clean = KINDS[kind]

    request, asked = questions(lite, messy)

    assert [question["code"] for question in asked] == [code]
    models = [lite.post("/models", 201, **answered(request, asked, k)) for k in range(len(asked[0]["answers"]))]
    assert slopes(models[0]) == pytest.approx(slopes(lite.train(as_csv(clean))))


@pytest.mark.parametrize(("name", "start"), [("centre", 1), ("marital_status", 1), ("kind", 1), ("kind", 101)])
def test_codes_are_known_by_their_name_or_their_effects(lite, name, start):
    follows_outcome = (np.arange(N) % 2 == 0) & (name == "kind")
    is_even = np.where(follows_outcome, CLEAN["y"], np.random.default_rng(2).integers(0, 2, N))
    codes = start + is_even + 2 * (np.arange(N) % 3)

    request, asked = questions(lite, CLEAN | {name: codes})

    assert f"{name}[{start + 5}]" in estimates(lite.post("/models", 201, **answered(request, asked)))


@pytest.mark.parametrize("name", ["Freq", "n_pts", "Anzahl", "weight"])
def test_a_table_of_counts_is_known(lite, name):
    table = pd.DataFrame(CLEAN).groupby(["smoker", "ward", "y"]).size().rename(name).reset_index()

    request, asked = questions(lite, table)

    expected = lite.train(as_csv(CLEAN), predictors=["smoker", "ward"])
    assert estimates(lite.post("/models", 201, **answered(request, asked))) == pytest.approx(estimates(expected))


def test_a_sampling_weight_is_no_predictor_by_oversight(lite):
    columns = CLEAN | {"survey_weight": np.arange(N) % 7 + 0.5}

    request, asked = questions(lite, columns)

    expected = lite.train(as_csv(columns), weights="survey_weight")
    assert estimates(lite.post("/models", 201, **answered(request, asked))) == pytest.approx(estimates(expected))


def test_one_round_settles_doubts_that_hide_each_other(lite):
    columns = spoiled("glucose", np.resize([0, 999], N), EVERY_THIRD) | {"y": CLEAN["y"] + 1}

    request, asked = questions(lite, columns)

    assert [question["code"] for question in asked] == ["event_needed", *["missing_code"] * 2, "incomplete_rows"]
    assert lite.post("/models", 201, **answered(request, asked))["n_rows"] == N


def test_as_is_asks_only_what_no_fit_can_do_without(lite):
    columns = spoiled("ldl", 999) | {"age": np.where(EVERY_THIRD, np.nan, CLEAN["age"]), "y": CLEAN["y"] + 1}

    request, asked = questions(lite, columns, as_is=True)

    assert [question["code"] for question in asked] == ["event_needed"]
    assert lite.post("/models", 201, **answered(request, asked))["inputs"][1]["range"][1] == 999


@pytest.mark.parametrize(
    "recipe",
    [
        {"where": "ldl < 900"},
        {"derive": {"known": "None if ldl == 999 else ldl"}},
        {"exclude": ["ldl"]},
        {"as_is": ["ldl"]},
    ],
)
def test_what_the_recipe_deals_with_is_not_asked(lite, recipe):
    assert lite.train(as_csv(spoiled("ldl", 999)), **recipe)["n_rows"] in (N, N - 12)


def test_sound_columns_are_not_questioned(lite):
    rng = np.random.default_rng(3)
    sound = {
        "pack_years": np.where(EVERY_THIRD, 0, rng.exponential(12, N).round(1)),
        "crp": rng.lognormal(1, 1.3, N).round(2),
        "admissions": rng.poisson(0.6 + CLEAN["y"]),
        "mood": rng.integers(-2, 3, N),
        "dose": rng.choice([1, 10, 100], N),
        "platelets": rng.integers(150_000, 450_000, N),
        "blood": rng.choice(["A", "B", "AB", "O"], N),
        "stage": rng.choice(["I", "II", "III", "IV"], N),
        "protein": rng.choice(["-", "+", "++"], N),
    }

    assert lite.train(as_csv(CLEAN | sound))["excluded"] == []


def test_a_real_file_is_not_questioned(lite):
    tumours = load_breast_cancer(as_frame=True).frame

    assert lite.train(as_csv(tumours), "target", estimator="ridge", penalty=10)["n_rows"] == 569


def test_ids_and_dates_are_excluded_without_a_question(lite):
    rng = np.random.default_rng(4)
    more = {
        "accession": rng.choice(10**5, N, replace=False) + 7_100_000,
        "came": rng.integers(45_000, 45_700, N),
        "line": rng.permutation(N) + 1,
        "encounter": rng.choice(10**8, N),
        "visit_date": rng.integers(17_000, 19_000, N),
        "surname": rng.choice([f"name{number}" for number in range(40)], N),
    }

    excluded = {entry["column"]: entry["reason"] for entry in lite.train(as_csv(CLEAN | more))["excluded"]}

    assert excluded == dict.fromkeys(more, "identifier") | {"came": "date", "visit_date": "date"}


def test_a_labelled_files_codes_keep_their_meaning(lite, tmp_path):
    frame = pd.DataFrame({"age": np.where(FIRST, 88, CLEAN["age"]), "sex": CLEAN["smoker"] + 1, "y": 2 - CLEAN["y"]})
    labels = {"age": {88: "Refused"}, "sex": {1: "Male", 2: "Female"}, "y": {1: "No", 2: "Yes"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", column_labels={"y": "Alive"}, variable_value_labels=labels)

    request, asked = questions(lite, (tmp_path / "a.sav").read_bytes(), event=1, reference={"sex": 1})
    model = lite.post("/models", 201, **answered(request, asked))

    clean = lite.train(as_csv(without(FIRST)), predictors=["age", "smoker"])
    assert list(estimates(model).values()) == pytest.approx(list(estimates(clean).values()))
    assert (model["event"], model["labels"]) == ("No", {"y": "Alive"})
    assert "'Male'" in lite.refusal("/models", "bad_expression", **request, where="sex == 1")


@pytest.mark.parametrize("event", [{}, {"event": 2}])
def test_a_status_of_one_and_two_is_first_read_as_r_does(lite, event):
    columns = CLEAN | {"y": 2 - CLEAN["y"]}

    request, asked = questions(lite, columns, follow_up={"time": "age", "horizon": 60}, **event)

    expected = lite.train(as_csv(CLEAN | {"y": 1 - CLEAN["y"]}), follow_up={"time": "age", "horizon": 60})
    assert estimates(lite.post("/models", 201, **answered(request, asked))) == pytest.approx(estimates(expected))


def test_a_rare_one_among_competing_events_is_not_taken_for_the_event(lite):
    columns = CLEAN | {"y": np.where(FIRST, 1, 2 * CLEAN["y"])}

    _, asked = questions(lite, columns, follow_up={"time": "age", "horizon": 60})

    assert [each["set"] for each in asked[0]["answers"]] == [{"event": 2}, {"event": 1}]


@pytest.mark.parametrize("kind", ["a code", "a mark", "zeros", "another unit", "copies", "unknown outcomes", "ticks"])
def test_new_data_are_asked_about_too(lite, kind):
    code, messy, clean = KINDS[kind]
    model = lite.train(as_csv(CLEAN))["id"]

    request, asked = questions(lite, messy, "/evaluate", model=model, method="external")

    expected = lite.post("/evaluate", model=model, method="external", dataset=lite.upload(as_csv(clean)))
    assert lite.post("/evaluate", **answered(request, asked))["metrics"] == pytest.approx(expected["metrics"])
    assert questions(lite, messy, f"/models/{model}/recalibrate")[1][0]["code"] == code


UNKNOWN_TO_THE_MODEL = {
    "a code for the outcome": ("unknown_outcome", spoiled("y", 9), without(FIRST)),
    "words for the outcome": ("unknown_outcome", CLEAN | {"y": np.where(CLEAN["y"], "dead", "alive")}, CLEAN),
    "ticks for the outcome": ("unknown_outcome", CLEAN | {"y": np.where(CLEAN["y"], "1", "")}, CLEAN),
    "initials": ("bad_rows", spoiled("ward", "N", CLEAN["ward"] == "north"), CLEAN),
    "a word for a gap": ("bad_rows", spoiled("ward", "not recorded"), without(FIRST)),
    "yes and no": ("bad_rows", CLEAN | {"smoker": np.where(CLEAN["smoker"], "yes", "no")}, CLEAN),
}


@pytest.mark.parametrize("kind", UNKNOWN_TO_THE_MODEL)
def test_new_data_in_another_coding_are_brought_into_the_models(lite, kind):
    code, messy, clean = UNKNOWN_TO_THE_MODEL[kind]
    external = {"model": lite.train(as_csv(CLEAN))["id"], "method": "external"}

    request, asked = questions(lite, messy, "/evaluate", **external)

    assert [question["code"] for question in asked] == [code]
    expected = lite.post("/evaluate", **external, dataset=lite.upload(as_csv(clean)))
    assert lite.post("/evaluate", **answered(request, asked))["metrics"] == pytest.approx(expected["metrics"])


@pytest.mark.parametrize("rare", [FIRST, ~FIRST])
def test_a_zero_is_never_the_likeliest_event(lite, rare):
    _, asked = questions(lite, CLEAN | {"y": np.where(rare, 0, 2)})

    assert asked[0]["answers"][0]["set"] == {"event": 2}


def test_labelled_and_plain_files_test_each_others_models(lite, tmp_path):
    frame = pd.DataFrame({"age": CLEAN["age"], "smoker": CLEAN["smoker"], "y": CLEAN["y"] + 1})
    labels = {"smoker": {0: "never", 1: "current"}, "y": {1: "No", 2: "Yes"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    labelled, plain = (tmp_path / "a.sav").read_bytes(), as_csv(CLEAN)

    for own, other, predictors in [(plain, labelled, ["age", "smoker"]), (labelled, plain, ["age"])]:
        model = lite.train(own, predictors=predictors)
        request, asked = questions(lite, other, "/evaluate", model=model["id"], method="external")
        log_loss = lite.post("/evaluate", **answered(request, asked))["metrics"]["log_loss"]
        assert log_loss == pytest.approx(model["fit"]["deviance"] / 2 / N)


def test_a_new_status_of_one_and_two_is_not_taken_for_competing_events(lite):
    model = lite.train(as_csv(CLEAN), follow_up={"time": "age", "horizon": 60})
    external = {"model": model["id"], "method": "external"}

    request, asked = questions(lite, CLEAN | {"y": CLEAN["y"] + 1}, "/evaluate", **external)

    expected = lite.post("/evaluate", **external, dataset=model["dataset"])
    assert lite.post("/evaluate", **answered(request, asked))["metrics"] == pytest.approx(expected["metrics"])


def test_an_equation_that_compares_text_is_told_to_give_its_levels(lite):
    equation = {"outcome": "y", "coefficients": {"(Intercept)": 0, "male": 1}, "derive": {"male": "sex == 'male'"}}

    assert "`levels`" in lite.refusal("/models/import", "bad_expression", name="by-sex", **equation)


def test_a_misspelt_level_is_pointed_out_on_new_data_too(lite):
    model, dataset = lite.train(as_csv(CLEAN))["id"], lite.upload(as_csv(without(FIRST)))
    derive = {"ward": "'west' if ward in ['north', 'wset'] else 'north'"}

    result = lite.post("/evaluate", model=model, method="external", dataset=dataset, derive=derive)

    (warning,) = (warning for warning in result["warnings"] if warning["code"] == "unused_level")
    assert "'wset'" in warning["detail"]


def test_too_much_to_derive_is_refused(lite):
    derive = {f"z{number}": "age" + " " * 1000 for number in range(50)}
    dataset = lite.upload(as_csv(CLEAN))

    assert "in all" in lite.refusal("/models", "bad_expression", dataset=dataset, outcome="y", derive=derive)


def test_no_refusal_lists_names(lite):
    names = [f"Person{number}x" for number in range(N)]
    dataset, model = lite.upload(as_csv(CLEAN | {"name": names})), lite.train(as_csv(CLEAN))["id"]
    external = {"model": model, "method": "external", "dataset": dataset}

    problems = [
        lite.post("/models", 422, dataset=dataset, outcome="name"),
        lite.post("/models", 422, dataset=dataset, outcome="y", derive={"is": "name == 'a' or age > 50"}),
        lite.post("/evaluate", 422, **external, derive={"y": "name"}),
        lite.post("/evaluate", 422, **external, derive={"ward": "name"}),
    ]

    assert "Person" not in str(problems)
