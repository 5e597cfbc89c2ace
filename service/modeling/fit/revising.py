"""Another threshold, other fences or readable names, without a refit."""

from pydantic import Field

from service.errors import Unusable, shown, suggestion
from service.modeling.design.design import Design
from service.modeling.design.inputs import Numeric
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Range, ReadableName, Threshold
from service.schema import Schema


class Revision(Schema):
    threshold: Threshold | None = None
    ranges: dict[str, Range] = Field(default_factory=dict)
    """New fences for these inputs. The others keep theirs."""
    labels: dict[str, ReadableName] = Field(default_factory=dict)
    """New names for readers. Other columns keep theirs."""


def revise(model: Model, model_id: str, revision: Revision) -> Model:
    _check(model, revision)
    summary, threshold = model.summary, model.threshold(revision.threshold)
    recipe = summary.recipe and summary.recipe.changed(
        threshold=threshold,
        labels=summary.recipe.labels | revision.labels,
        ranges=summary.recipe.ranges | revision.ranges,
    )
    # A warning about the old threshold or the old fences does not hold for the new. An evaluation judges the threshold.
    warnings = [
        notice
        for notice in summary.warnings
        if not (notice.code == "one_sided_threshold" and threshold != summary.threshold)
        and not (notice.code == "outside_ranges" and notice.column in revision.ranges)
    ]
    return model.changed(
        summary=summary.changed(
            threshold=threshold,
            labels=summary.labels | revision.labels,
            recipe=recipe,
            warnings=warnings,
            revision_of=model_id,
        ),
        design=_fenced(model.design, revision.ranges),
        candidates=model.candidates and _fenced(model.candidates, revision.ranges),
    )


def _check(model: Model, revision: Revision) -> None:
    if revision == Revision():
        raise Unusable("nothing_to_revise", "Give a `threshold`, `ranges` or `labels`.")
    numeric = [own.name for own in model.design.inputs if isinstance(own, Numeric) and not own.date]
    for option, known, what in (("ranges", numeric, "numeric input"), ("labels", model.columns, "column")):
        for name in (name for name in getattr(revision, option) if name not in known):
            detail = f"`{option}` names {shown(name)}, which is no {what} of the model.{suggestion(name, known)}"
            raise Unusable("unknown_column", detail)


def _fenced(design: Design, ranges: dict[str, list[float]]) -> Design:
    inputs = [
        own.changed(fences=ranges[own.name], binary=False) if own.name in ranges else own for own in design.inputs
    ]
    return design.changed(inputs=inputs)
