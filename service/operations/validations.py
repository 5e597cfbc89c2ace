"""The evaluations behind the plots and the report: a stored one where it serves, else a fresh one that is not kept."""

from contextlib import suppress
from typing import get_args

from service.errors import Conflict, NotFound, Unusable, shown
from service.modeling.validate.answers import CurveName
from service.modeling.validate.evaluation import EvaluationResult, evaluate
from service.modeling.validate.plan import EvaluationMethod, EvaluationPlan
from service.modeling.work import Work
from service.operations.context import Context
from service.reports.validation import Evidence, Validation
from service.store.datasets import find_dataset
from service.store.evaluations import Evaluation, findings_of
from service.store.models import Version

CURVES = EvaluationPlan(method="kfold", include=list(get_args(CurveName)))
CURVE_SECONDS = 20
EXTRA_SECONDS = 3
EXTRA_CELLS = 500_000
MOST_EXTERNAL = 5
MOST_REMEMBERED = 24

# A version never changes, so its three plots and its report share one run in each process.
_remembered: dict[tuple[str, EvaluationMethod], EvaluationResult] = {}


def curves_for(context: Context, version: Version, section: CurveName, evaluation: str | None) -> Validation:
    """By default from k-fold. Leave-one-out ranks each event below its like, which distorts a curve."""
    stored = _stored(context, version, evaluation)
    usable = [found for found in stored if section in found.findings]
    if evaluation is not None:
        if not stored:
            detail = f"{version.id} has no evaluation {shown(evaluation)}. GET /evaluations lists those that exist."
            raise NotFound("evaluation_not_found", detail)
        if not usable:
            raise Unusable("no_curve", f'That evaluation has no such curve. Repeat it with `include: ["{section}"]`.')
        return usable[0]
    try:
        return _newest(usable, "kfold") or _fresh(context, version, CURVES)
    except (Unusable, Conflict) as refusal:
        if usable:
            return usable[0]
        if refusal.code not in ("too_much_work", "not_trained", "dataset_deleted"):
            raise
        cause = "Cross-validation would take too long here." if refusal.code == "too_much_work" else refusal.detail
        remedy = f'This plot draws any evaluation that was made with `include: ["{section}"]`.'
        raise type(refusal)(refusal.code, f"{cause} {remedy}") from refusal


def evidence_for(context: Context, version: Version) -> Evidence:
    """The newest evaluation of each kind. One that is lacking is run, if that is quick."""
    stored, obstacle = _stored(context, version, None), None
    own = {method: _newest(stored, method) for method in ("loocv", "kfold", "bootstrap")}
    drawn = _newest([found for found in stored if found.has_curves], "kfold")
    try:
        own["kfold"] = drawn or _fresh(context, version, CURVES)
    except (Unusable, Conflict) as refusal:
        obstacle = refusal.code
    if not obstacle and (version.model.summary.n_rows or 0) * version.model.design.width <= EXTRA_CELLS:
        for plan in (EvaluationPlan(method="loocv"), EvaluationPlan(method="bootstrap")):
            with suppress(Unusable, Conflict):
                own[plan.first_choice] = own[plan.first_choice] or _fresh(context, version, plan, EXTRA_SECONDS)
    external: dict[str, Validation] = {}
    for found in sorted(stored, key=lambda found: not found.has_curves):
        if found.method == "external":
            external.setdefault(found.dataset, found)
    by_subgroup: dict[str, Validation] = {}
    for found in stored:
        if "subgroups" in found.findings:
            by_subgroup.setdefault(found.dataset, found)
    return Evidence(
        own=[found for found in own.values() if found],
        external=list(external.values())[:MOST_EXTERNAL],
        by_subgroup=list(by_subgroup.values())[:MOST_EXTERNAL],
        obstacle=obstacle,
    )


def dataset_name(context: Context, dataset: str) -> str:
    with suppress(NotFound):
        return find_dataset(context.database, dataset)["name"] or dataset
    return dataset


def _newest(stored: list[Validation], method: EvaluationMethod) -> Validation | None:
    return next((found for found in stored if found.method == method), None)


def _stored(context: Context, version: Version, evaluation: str | None) -> list[Validation]:
    """Newest first. A test on the training rows is no validation, and is taken only when asked for."""
    found = [one for one in findings_of(context.database, version.id, evaluation) if evaluation or _is_fair(one)]
    names = {dataset: dataset_name(context, dataset) for dataset in {one["dataset"] for one in found}}
    return [Validation(one, one["id"], one["dataset"], names[one["dataset"]]) for one in found]


def _is_fair(evaluation: Evaluation) -> bool:
    return all(dict(notice)["code"] != "not_external" for notice in evaluation["warnings"])


def _fresh(context: Context, version: Version, plan: EvaluationPlan, seconds: float = CURVE_SECONDS) -> Validation:
    table, settings = context.training_table(version), context.settings
    work = Work(settings.model_copy(update={"max_work_seconds": min(seconds, settings.max_work_seconds)}))
    if (key := (version.id, plan.first_choice)) not in _remembered:
        if len(_remembered) >= MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = evaluate(version.model, table, plan, work)[0]
    return Validation(_remembered[key], None, table.dataset["id"], table.dataset["name"] or table.dataset["id"])
