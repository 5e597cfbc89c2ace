"""The evaluations behind the plots and the report: a stored one where it serves, else a fresh one that is not kept."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar, get_args

from service.errors import Conflict, NotFound, Unusable, shown
from service.modeling.spec.recipe import NewData
from service.modeling.validate.answers import CurveName
from service.modeling.validate.comparison import ModelComparison
from service.modeling.validate.evaluation import EvaluationResult, evaluate
from service.modeling.validate.plan import EvaluationMethod, EvaluationPlan
from service.modeling.work import Work
from service.operations.comparing import ComparisonRequest, compare_versions
from service.operations.context import Context
from service.reports.validation import Evidence, Validation
from service.schema import parse_json, validated
from service.settings import SMALLEST_GROUP
from service.store.datasets import find_dataset
from service.store.evaluations import Evaluation, findings_of
from service.store.models import Version, find_model

Result = TypeVar("Result")

CURVES = EvaluationPlan(method="kfold", include=list(get_args(CurveName)))
CURVE_SECONDS = 20
EXTRA_SECONDS = 3
EXTRA_CELLS = 500_000
MOST_DATASETS = 5
MOST_REMEMBERED = 24
MOST_REVISIONS = 20


class Memo(Generic[Result]):
    """Recent results in this process. Versions and datasets never change, so three plots can share one run."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Result] = {}

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        if key not in self._results:
            if len(self._results) >= MOST_REMEMBERED:
                self._results.clear()
            self._results[key] = compute()
        return self._results[key]


_evaluations, _comparisons = Memo[EvaluationResult](), Memo[ModelComparison]()


def curves_for(context: Context, version: Version, curve: CurveName, evaluation: str | None) -> Validation:
    """The evaluation with this id. By default a k-fold one, and if none can be had, any that has the curve."""
    if evaluation is not None:
        if curve not in (named := _named(context, version, evaluation)).findings:
            raise Unusable("no_curve", f'That evaluation has no such curve. Repeat it with `include: ["{curve}"]`.')
        return named
    usable = [found for found in _stored(context, version) if curve in found.findings]
    try:
        return _newest(usable, "kfold") or _fresh(context, version, CURVES)
    except (Unusable, Conflict) as refusal:
        if usable:
            return usable[0]
        if refusal.code not in ("too_much_work", "not_trained", "dataset_deleted", "dataset_elsewhere"):
            raise
        cause = "Cross-validation would take too long here." if refusal.code == "too_much_work" else refusal.detail
        remedy = f'This plot draws any evaluation that was made with `include: ["{curve}"]`.'
        raise type(refusal)(refusal.code, f"{cause} {remedy}") from refusal


def centres_for(context: Context, version: Version, evaluation: str | None) -> Validation:
    """The evaluation with this id, or else the newest that left out each centre."""
    stored = _stored(context, version) if evaluation is None else [_named(context, version, evaluation)]
    if (found := _newest(stored, "centres")) is None:
        raise Unusable("no_centres", 'This plot draws an evaluation that was made with `method: "centres"`.')
    return found


def comparison_for(
    context: Context, version: Version, versus: str, dataset: str | None, data: str | None
) -> tuple[ModelComparison, str]:
    """Both models' curves, and the dataset's name. `data` holds the dataset's options as JSON."""
    other = find_model(context.database, versus)
    options = validated(NewData, parse_json((data or "{}").encode())).model_dump(exclude_defaults=True)
    if dataset is not None:
        dataset = find_dataset(context.database, dataset)["id"]
    fields = {"models": [version.id, other.id], "dataset": dataset, "include": CURVES.include}
    request = validated(ComparisonRequest, options | fields)
    if dataset is None and version.dataset:
        context.training_table(version)  # What is remembered must not outlive the dataset.
    comparison = _comparisons.get(
        request.model_dump_json(), lambda: compare_versions(context, version, other, dataset, request)
    )
    _check_size(comparison["n_patients"])
    return comparison, dataset_name(context, dataset) if dataset else ""


def evidence_for(context: Context, version: Version) -> Evidence:
    """The newest evaluation of each kind. An internal one that is lacking is run, if that is quick."""
    stored, obstacle = _stored(context, version), None
    internal = {method: _newest(stored, method) for method in ("loocv", "kfold", "bootstrap")}
    with_curves = _newest([found for found in stored if found.has_curves], "kfold")
    try:
        internal["kfold"] = with_curves or _fresh(context, version, CURVES)
    except (Unusable, Conflict) as refusal:
        obstacle = refusal.code
    if not obstacle and (version.model.summary.n_rows or 0) * version.model.design.width <= EXTRA_CELLS:
        for plan in (EvaluationPlan(method="loocv"), EvaluationPlan(method="bootstrap")):
            method = plan.first_choice
            with suppress(Unusable, Conflict):
                internal[method] = internal[method] or _fresh(context, version, plan, EXTRA_SECONDS)
    external, centres = ([found for found in stored if found.method == method] for method in ("external", "centres"))
    return Evidence(
        external=_newest_of_each(external, lambda found: found.dataset),
        centres=_newest_of_each(centres, lambda found: found.findings["centre"]),
        internal=[found for found in internal.values() if found],
        by_subgroup=_newest_of_each((one for one in stored if "subgroups" in one.findings), lambda one: one.dataset),
        obstacle=obstacle,
    )


def dataset_name(context: Context, dataset: str) -> str:
    with suppress(NotFound):
        return find_dataset(context.database, dataset)["name"] or dataset
    return dataset


def _newest(stored: list[Validation], method: EvaluationMethod) -> Validation | None:
    return next((found for found in stored if found.method == method), None)


def _newest_of_each(stored: Iterable[Validation], key: Callable[[Validation], str]) -> list[Validation]:
    """An older one takes the newest one's place only if it has the same figures, and the curves as well."""
    chosen: dict[str, Validation] = {}
    for found in stored:
        newest = chosen.setdefault(key(found), found)
        if found.has_curves and not newest.has_curves and found.findings["metrics"] == newest.findings["metrics"]:
            chosen[key(found)] = found
    return list(chosen.values())[:MOST_DATASETS]


def _named(context: Context, version: Version, evaluation: str) -> Validation:
    for same_fit in _same_fits(context, version):
        for found in findings_of(context.database, same_fit, evaluation):
            return Validation(found, found["id"], found["dataset"], dataset_name(context, found["dataset"]))
    detail = f"{version.id} has no evaluation {shown(evaluation)}. GET /evaluations lists those that exist."
    raise NotFound("evaluation_not_found", detail)


def _stored(context: Context, version: Version) -> list[Validation]:
    """The version's own, newest first, and then those of the versions that it revises.

    Of the latter, an internal one at another threshold is left out, as a fresh one can take its place.
    """
    found = [
        one
        for same_fit in _same_fits(context, version)
        for one in findings_of(context.database, same_fit)
        if _is_evidence(one)
        and (
            same_fit == version.id
            or one["method"] in ("external", "centres")
            or one["threshold"] == version.model.summary.threshold
        )
    ]
    names = {dataset: dataset_name(context, dataset) for dataset in {one["dataset"] for one in found}}
    return [Validation(one, one["id"], one["dataset"], names[one["dataset"]]) for one in found]


def _same_fits(context: Context, version: Version) -> Iterator[str]:
    """The version's id, and those of the versions that it revises, as far back as they exist here."""
    yield version.id
    earlier = version
    with suppress(NotFound):
        for _ in range(MOST_REVISIONS):
            if earlier.model.summary.revision_of is None:
                return
            earlier = find_model(context.database, earlier.model.summary.revision_of)
            if earlier.model.estimates != version.model.estimates or earlier.created_at >= version.created_at:
                return  # The id is another installation's.
            yield earlier.id


def _is_evidence(evaluation: Evaluation) -> bool:
    """A test on the training rows is no validation, and one of fewer than ten patients keeps no figures."""
    is_on_training_rows = any(dict(notice)["code"] == "not_external" for notice in evaluation["warnings"])
    return not is_on_training_rows and evaluation["metrics"]["brier"] is not None


def _fresh(context: Context, version: Version, plan: EvaluationPlan, seconds: float = CURVE_SECONDS) -> Validation:
    table, settings = context.training_table(version), context.settings
    work = Work(settings.model_copy(update={"max_work_seconds": min(seconds, settings.max_work_seconds)}))
    result = _evaluations.get((version.id, plan.first_choice), lambda: evaluate(version.model, table, plan, work)[0])
    _check_size(result["n_patients"])
    return Validation(result, None, table.dataset["id"], table.dataset["name"] or table.dataset["id"])


def _check_size(n_patients: int) -> None:
    if n_patients < SMALLEST_GROUP:
        raise Unusable("too_few_patients", f"A curve of fewer than {SMALLEST_GROUP} patients would show each of them.")
