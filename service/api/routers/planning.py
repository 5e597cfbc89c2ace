"""Planning a study, before any data exist."""

from typing import Annotated

from fastapi import Response

from service.api.calls import answer
from service.api.documentation import examples
from service.api.routing import Needs, guarded_router
from service.modeling.fit.sample_size import PlannedSampleSize, StudyPlan, planned_sample_size

router = guarded_router("Understand")

PLAN = {"parameters": 24, "prevalence": 0.174, "auc": 0.85}


@router.post("/sample-size", response_model=PlannedSampleSize)
@Needs("read")
async def sample_size(body: Annotated[StudyPlan, examples(plain=PLAN)]) -> Response:
    """The patients needed to develop a model, by Riley's three criteria."""
    return answer(planned_sample_size(body))
