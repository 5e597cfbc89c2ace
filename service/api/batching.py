"""Score the small predictions of one turn of the event loop together.

For a few patients NumPy's cost is in its calls, not in its arithmetic, so sixteen requests cost little more than one.
"""

import asyncio

from service.api.loop_limits import FEW_PATIENTS, READING_SECONDS
from service.modeling.predict.deadline import Deadline
from service.modeling.predict.scoring import MOST_SUMMED_SINGLY
from service.operations.predicting import PredictRequest, Scored, predict_together
from service.store.models import Version

WaitingRequest = tuple[PredictRequest, asyncio.Future[Scored | None]]
BatchKey = tuple[Version, bool, float | None, bool]
"""Requests share a scoring call if they have the same model, `extrapolate`, `threshold` and `explain`."""

MOST_REQUESTS = MOST_SUMMED_SINGLY // FEW_PATIENTS
"""So that a patient's risk has the same digits in a batch as alone."""


class Batcher:
    """It has no timer: a batch is what has arrived by the loop's next turn, so a lone request does not wait."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._batches: dict[BatchKey, list[WaitingRequest]] = {}

    def predict(self, version: Version, request: PredictRequest) -> asyncio.Future[Scored | None]:
        """The predictions of a request for few patients, or None if it is to be scored on its own."""
        if not self._batches:
            self._loop.call_soon(self._score_batches)
        scored = self._loop.create_future()
        alike = version, request.extrapolate, request.threshold, request.explain
        self._batches.setdefault(alike, []).append((request, scored))
        return scored

    def _score_batches(self) -> None:
        batches, self._batches = self._batches, {}
        for (version, *_), waiting in batches.items():
            for start in range(0, len(waiting), MOST_REQUESTS):
                _score(version, waiting[start : start + MOST_REQUESTS])


def _score(version: Version, waiting: list[WaitingRequest]) -> None:
    try:
        results = predict_together(version, [request for request, _ in waiting], Deadline(READING_SECONDS))
    except Exception:
        results = [None] * len(waiting)  # On its own, the request that caused this meets it again.
    for (_, scored), result in zip(waiting, results, strict=True):
        if not scored.cancelled():
            scored.set_result(result)
