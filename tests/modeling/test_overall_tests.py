import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import clinic

from service.modeling.explore.terms import overall_tests
from service.modeling.fit.training import train
from service.modeling.spec.recipe import Recipe
from service.modeling.work import Work
from service.settings import Limits
from service.stats.splines import spline_basis
from service.tables.table import Numbers, Table

KNOTS = [35, 50, 60, 75]


def test_overall_tests_are_wald_tests_whatever_the_units():
    columns = {name: clinic()[name] * 1.0 for name in ("age", "ldl", "y")}
    table = Table(Numbers(name, own * (1e-9 if name == "ldl" else 1)) for name, own in columns.items())
    recipe = Recipe(outcome="y", splines={"age": KNOTS}, interactions=[("age", "ldl")], as_is=True)
    basis, ldl = spline_basis(columns["age"], KNOTS), columns["ldl"][:, None]
    fit = sm.Logit(columns["y"], np.c_[np.ones(len(ldl)), basis, ldl, basis * ldl]).fit(disp=0)

    age, ldl, both = overall_tests(train(table, recipe, Work(Limits())))

    for test, group in [
        (age, [1, 2, 3, 5, 6, 7]),
        (age["nonlinear"], [2, 3, 6, 7]),
        (ldl, [4, 5, 6, 7]),
        (both, [5, 6, 7]),
    ]:
        expected = fit.wald_test(np.eye(8)[group], scalar=True)
        assert (test["df"], test["chi2"]) == (len(group), pytest.approx(expected.statistic, rel=1e-5))
    assert overall_tests(train(table, recipe.changed(estimator="ridge"), Work(Limits()))) == []
