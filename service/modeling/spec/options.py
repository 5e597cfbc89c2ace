"""Which options of a request cannot go together. A stored recipe is never checked again."""

from collections import Counter

from service.errors import shown
from service.modeling.spec.recipe import DataOptions, Recipe
from service.stats.fit.estimators import ESTIMATORS


def check_data_options(options: DataOptions) -> None:
    if options.patient_id is not None and options.independent_rows:
        raise ValueError("give `patient_id` or `independent_rows`, not both")


def check_recipe(recipe: Recipe) -> None:
    check_data_options(recipe)
    estimator = ESTIMATORS[recipe.estimator]
    conflicts = {
        "`penalty` needs the `estimator` ridge or lasso": recipe.penalty is not None and not estimator.takes_penalty,
        '`step` needs `solver: "gradient"`': recipe.step is not None and recipe.solver != "gradient",
        "`tolerance` is for the solvers gradient and nelder-mead": recipe.tolerance and recipe.solver == "iwls",
        "`solver` and `start` need the `estimator` auto or ml": recipe.chooses_solver
        and not estimator.is_maximum_likelihood,
        '`keep` needs `select` or `estimator: "lasso"`': recipe.keep and not (recipe.select or estimator.is_sparse),
        '`solver` and `start` cannot be used with `missing: "multiple"`': recipe.chooses_solver
        and recipe.missing == "multiple",
        '`imputations` needs `missing: "multiple"`': recipe.imputations and recipe.missing != "multiple",
    }
    for message, conflict in conflicts.items():
        if conflict:
            raise ValueError(message)
    roles = roles_of(recipe)
    for column, count in Counter(roles.values()).items():
        if count > 1:
            first, second, *_ = (role for role in roles if roles[role] == column)
            raise ValueError(f"`{second}` cannot be the {first}, {shown(column)}")


def roles_of(recipe: Recipe) -> dict[str, str]:
    """The columns that have another job than to be a predictor, by that job."""
    roles = {
        "outcome": recipe.outcome,
        "patient_id": recipe.patient_id,
        "counts": recipe.counts,
        "weights": recipe.weights,
        "follow_up.time": recipe.follow_up.time if recipe.follow_up else None,
        "offset": recipe.offset,
    }
    return {role: column for role, column in roles.items() if column is not None}
