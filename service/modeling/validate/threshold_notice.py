"""Warn when a threshold gives nearly every patient the same label."""

from service.modeling.spec.notices import Notice
from service.stats.metrics.measures import confusion
from service.stats.metrics.scored import ScoredRows

LOWEST_SHARE = 0.25
"""Labels that miss more than three in four of either outcome suit hardly any decision."""


def threshold_notices(scored: ScoredRows, threshold: float) -> list[Notice]:
    """The rows must hold both outcomes."""
    counts = confusion(scored, threshold)
    shares = {
        "sensitivity": counts["tp"] / (counts["tp"] + counts["fn"]),
        "specificity": counts["tn"] / (counts["tn"] + counts["fp"]),
    }
    lower = min(shares, key=shares.__getitem__)
    if shares[lower] >= LOWEST_SHARE:
        return []
    detail = (
        f"At the threshold {threshold:g} the {lower} is {shares[lower]:.0%}, where {scored.mean(scored.y):.1%} of the "
        "patients had the event. The labels say little: choose a `threshold` that suits the decision."
    )
    return [Notice(code="one_sided_threshold", detail=detail)]
