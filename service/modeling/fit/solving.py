"""Reach the maximum again with the solver, and from the start, that the user chose."""

from dataclasses import replace

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.cohort import Cohort
from service.modeling.spec.model import Trace
from service.modeling.spec.recipe import Recipe
from service.settings import Limits
from service.stats.arrays import Floats
from service.stats.cost import solver_step_seconds
from service.stats.fit.estimators import Estimate, NotConverged
from service.stats.fit.newton import maximise
from service.stats.fit.solvers import SolverPath, gradient_ascent, nelder_mead, safe_steps

TOLERANCE = 1e-5
"""By default, the slow solvers stop within this many standard errors of the maximum."""

SAME_MAXIMUM = 1e-6
"""From a wild start, Newton's method can stall where ℓ is flat. It must come this near to the known maximum."""

MOST_ITERATIONS = 200_000
TRACE_POINTS = 500


def solve(cohort: Cohort, found: Estimate, recipe: Recipe, limits: Limits) -> tuple[Estimate, list[float]]:
    """The estimate where that solver ends, and its objective at each iteration."""
    if recipe.solver == "iwls" and recipe.start is None:
        return found, found.fit.trace
    try:
        with np.errstate(all="ignore"):
            path = _follow(cohort, found, recipe, limits)
    except (NotConverged, np.linalg.LinAlgError) as error:
        remedy = "Give a smaller `step`, or none" if recipe.step else "Use the solver iwls, with no `start`"
        raise Unusable("not_converged", f"The solver {recipe.solver} did not converge. {remedy}.") from error
    return replace(found, beta=path.beta), path.trace


def thinned(trace: list[float]) -> Trace:
    """At most 500 points, evenly spaced on a logarithmic axis."""
    kept = np.unique(np.geomspace(1, len(trace), TRACE_POINTS).round().astype(int) - 1).tolist()
    iterations = range(len(trace)) if len(trace) <= TRACE_POINTS else kept
    return Trace(iteration=list(iterations), log_likelihood=[trace[i] for i in iterations])


def check_start(recipe: Recipe, terms: list[str]) -> None:
    for term in recipe.start or ():
        if term not in terms:
            raise Unusable("unknown_term", f"`start` names {shown(term)}, but the terms are {listed(terms)}.")


def _follow(cohort: Cohort, found: Estimate, recipe: Recipe, limits: Limits) -> SolverPath:
    """Run the solver on the scaled terms. `start` and `step` come in the units of the data."""
    sample, to_standard = cohort.sample, cohort.to_standard
    covariance = found.fit.inverse
    start: Floats = to_standard @ [(recipe.start or {}).get(term, 0.0) for term in cohort.design.terms]
    if recipe.solver == "iwls":
        fit = maximise(sample, start)
        if not fit.converged or fit.point.value < found.fit.point.value - SAME_MAXIMUM:
            raise NotConverged
        return SolverPath(fit.beta, fit.trace)
    seconds_each = solver_step_seconds(*sample.x.shape)
    most = min(MOST_ITERATIONS, int(limits.max_work_seconds / seconds_each))
    tolerance = recipe.tolerance or TOLERANCE
    if recipe.solver == "nelder-mead":
        return nelder_mead(sample, start, covariance, tolerance, most)
    steps = safe_steps(sample) if recipe.step is None else recipe.step * to_standard @ to_standard.T
    return gradient_ascent(sample, start, steps, covariance, tolerance, most)
