"""Tell a caller what a model takes."""

from fastapi import Response

from service.api.calls import Call, answer
from service.api.documentation import ModelPath
from service.api.routing import Needs, guarded_router
from service.operations.inputs import ModelInputs, describe_inputs

router = guarded_router("Predict")


@router.get("/models/{model}/inputs", response_model=ModelInputs)
@Needs("predict")
async def model_inputs(call: Call, model: ModelPath) -> Response:
    """What to send to /predict, and what its answer means: enough to make a form. It describes no patient."""
    return answer(describe_inputs(await call.model(model)))
