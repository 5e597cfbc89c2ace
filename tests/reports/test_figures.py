"""What is drawn, against answers worked out by hand."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import clinic, logistic
from hypothesis import given
from hypothesis import strategies as st

from service.modeling.explore.surfaces import Slice, probability_surface
from service.modeling.fit.training import fitted_cohort, train
from service.modeling.spec.recipe import Recipe
from service.modeling.work import Work
from service.operations.drawing import true_curve
from service.reports import risk_plots, text
from service.reports.contrasts import contrasts
from service.reports.grid_view import GridView
from service.reports.round_values import usual_value
from service.settings import Limits
from service.tables.table import Numbers, Table


def fitted(columns, **recipe):
    table = Table([Numbers(name, np.asarray(values, float)) for name, values in columns.items()])
    return train(table, Recipe(outcome="y", **recipe), Work(Limits())), table


def lines(model, table, **window):
    view = GridView(model, Slice(**window), fitted_cohort(model, table), dots=True)
    return {line.get_label(): line for line in risk_plots.curve(view, None).axes[0].lines}


def test_a_transformed_input_is_a_curve_and_a_rescaled_one_is_not():
    c = {name: values for name, values in clinic().items() if name in ("age", "ldl", "noise", "y")}
    x = np.column_stack([np.ones(300), np.minimum(c["age"], 60), np.log(c["ldl"]), c["noise"] / 10])
    reference = sm.Logit(c["y"], x).fit(disp=False)
    model, _ = fitted(c, derive={"capped": "min(age, 60)", "logged": "log(ldl)", "tenths": "noise / 10"})

    rows = contrasts(model)

    assert [row.label for row in rows if "per" in row.label] == ["noise, per 1"]
    assert rows[-1].estimate == pytest.approx(reference.params[3] / 10)
    assert len(rows) >= 7
    for row in rows[:-1]:
        name, to, at = re.fullmatch(r"(\w+): (\S+) vs (\S+)", row.label).groups()
        to, at = float(to), float(at)
        wanted = reference.t_test([0, min(to, 60) - min(at, 60), 0, 0] if name == "age" else [0, 0, np.log(to / at), 0])
        assert (row.estimate, *row.limits) == pytest.approx([*wanted.effect, *wanted.conf_int()[0]], abs=1e-6)


def test_an_odds_ratio_includes_what_its_input_adds_to_the_offset():
    c = {name: values for name, values in clinic().items() if name in ("age", "y")}
    plain, _ = fitted(c)
    shifted, _ = fitted(c, derive={"known": "0.03 * age"}, offset="known", predictors=["age"])

    ((wanted,), (row,)) = contrasts(plain), contrasts(shifted)

    assert (row.estimate, *row.limits) == pytest.approx((wanted.estimate, *wanted.limits))


def test_observed_shares_are_weighted():
    x, y = np.arange(20.0), np.array([1] * 2 + [0] * 8 + [1] * 5 + [0] * 5)
    drawn = lines(*fitted({"x": x, "y": y, "w": 1 + 3 * y}, weights="w", predictors=["x"], as_is=True))

    assert drawn["Observed share, weighted"].get_ydata() == pytest.approx([8 / 16, 20 / 25])


def test_observed_shares_do_not_move_with_the_window():
    model, table = fitted({"x": np.arange(30.0) ** 1.1, "y": np.arange(30) % 3 == 0})

    whole, without_one = (lines(model, table, x_min=low)["Observed share"].get_xydata() for low in (0, 0.5))

    assert whole == pytest.approx(without_one)


def test_observed_shares_count_patients_and_not_rows():
    person = np.arange(90) // 6
    drawn = lines(*fitted({"x": person, "id": person, "y": np.arange(90) % 2}, patient_id="id", as_is=True))

    assert drawn["Observed share"].get_xdata() == pytest.approx([7])


def test_odds_ratios_under_an_interaction_equal_statsmodels_contrasts():
    c = {name: values for name, values in clinic().items() if name in ("age", "smoker", "y")}
    reference = sm.Logit(c["y"], np.column_stack([np.ones(300), c["age"], c["smoker"], c["age"] * c["smoker"]])).fit()

    found = {row.label: row for row in contrasts(fitted(c, interactions=[("age", "smoker")])[0])}

    for smoker in (0, 1):
        row, wanted = found[f"age, per 10, at smoker = {smoker}"], reference.t_test([0, 10, 0, 10 * smoker])
        assert (row.estimate, *row.limits) == pytest.approx([*wanted.effect, *wanted.conf_int()[0]], abs=1e-6)


def test_firths_odds_ratio_keeps_its_profile_interval():
    model, _ = fitted({"a": [0] * 6 + [1] * 4, "y": [0, 0, 0, 0, 1, 1, 1, 1, 1, 1]})
    slope, (row,) = model.summary.coefficients[1], contrasts(model)

    assert slope.interval_method == "profile"
    assert row.limits == (slope.lower, slope.upper)


def test_a_long_tail_does_not_round_the_median_away():
    crp = np.exp(np.random.default_rng(0).normal(0, 2, 501))
    model, _ = fitted({"crp": crp, "y": np.arange(501) % 2})

    assert usual_value(model.design.inputs[0]) == pytest.approx(np.median(crp), rel=0.05)


def test_the_curve_shows_each_patient_and_each_groups_share():
    x, y = np.arange(30.0) ** 1.1, np.array([1] * 2 + [0] * 8 + [1] * 5 + [0] * 5 + [1] * 9 + [0])
    drawn = lines(*fitted({"x": x, "y": y}))

    assert drawn["Observed share"].get_ydata() == pytest.approx([0.2, 0.5, 0.9])
    assert drawn["Patient with y = 1"].get_xdata() == pytest.approx(x[y == 1])


@pytest.mark.parametrize("recipe", [{}, {"offset": "z"}])
def test_adjusted_shares_follow_a_right_model_despite_confounding(recipe):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 50_000)
    z = x + rng.normal(0, 0.5, len(x))
    drawn = lines(*fitted({"x": x, "z": z, "y": rng.random(len(x)) < logistic(z - 0.5 * x)}, **recipe))

    places, shares = drawn["Observed share, adjusted"].get_data()
    assert shares == pytest.approx(logistic(-0.5 * places), abs=0.03)


@pytest.mark.parametrize("event", [0, 1])
def test_the_true_curve_is_that_of_the_models_event(event):
    model, table = fitted(
        {"x1": [0, 1, 2, 3, 4.5], "x2": [1, 1, 2, 3, 3], "y": [0, 1, 0, 1, 1]}, event=event, predictors=["x1"]
    )
    table.dataset = {"true_coefficients": {"(Intercept)": -2, "x1": 1, "x2": 0.5}}
    surface = probability_surface(model, Slice())

    risk = logistic(-2 + np.array(surface["x"]) + 0.5 * 2)
    assert true_curve(model, table, surface) == pytest.approx(risk if event else 1 - risk)


@given(st.text("ab 年_-", max_size=80), st.integers(4, 30))
def test_wrapping_loses_no_letter_and_overfills_no_line(name, columns):
    broken = text.wrapped(name, columns)

    assert "".join(broken.split()) == "".join(name.split())
    assert all(text.width(line) <= columns for line in broken.splitlines())


def test_a_share_is_never_rounded_to_certainty():
    shown = [text.percent(share) for share in (0, 1e-6, 0.004, 0.566, 0.996, 0.9999, 1)]

    assert shown == ["0%", "<0.01%", "0.4%", "57%", "99.6%", ">99.9%", "100%"]
