"""A recalibrated model outlives its dataset, so it keeps no measure of how fewer than ten patients fared."""

import pytest
from harness.data import unique


@pytest.mark.parametrize(("n_patients", "has_figures"), [(9, False), (10, True)])
def test_a_recalibration_on_few_patients_keeps_no_figures(lite, n_patients, has_figures):
    name = unique("few")
    lite.post("/models/import", 201, name=name, outcome="y", coefficients={"(Intercept)": 0, "x": 0.1})
    dataset = lite.upload(("x,y\n" + "".join(f"{i + 0.5},{i % 2}\n" for i in range(n_patients))).encode())

    version = lite.post(f"/models/{name}/recalibrate", 201, dataset=dataset, as_is=True)

    figures = [*version["recalibration"]["before"].values(), *version["recalibration"]["after"].values()]
    assert {figure is not None for figure in figures} == {has_figures}
    assert lite.http.get(f"/models/{version['id']}/report").is_success
