"""CDS Hooks 2.0."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Response

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_MODEL, examples, json_body
from service.api.routers.fhir import BINDING, BUNDLE, as_outcome, bytes_to_spare, stored
from service.api.routing import Needs, guarded_router
from service.errors import ServiceError
from service.fhir.binding import Binding
from service.fhir.client import OverBudget
from service.fhir.hooks import Feedback, Hook
from service.fhir.searches import prefetch_templates
from service.operations import assessing, cds_services
from service.operations.bindings import find_bound

router = guarded_router("Record systems")

SERVICE = {"name": "model", "in": "path", "required": True, "schema": {"type": "string"}, "example": EXAMPLE_MODEL}
PATIENT = BUNDLE["entry"][0]["resource"]
HOOK = {
    "hook": "patient-view",
    "hookInstance": "7c0f5c1e-52b8-4a39-9d0c-3f1e6b7a2d44",
    "context": {"userId": "Practitioner/1", "patientId": PATIENT["id"]},
    "prefetch": dict.fromkeys(prefetch_templates(Binding(**BINDING)), BUNDLE) | {"patient": PATIENT},
}
DECISION = {
    "card": "00000001-9a41-4c57-8e2b-6d0c1f3a5b78",
    "outcome": "overridden",
    "outcomeTimestamp": "2026-03-02T10:00:00Z",
}


def refusal(error: ServiceError) -> Response:
    return Response(status_code=401) if error.status == 401 else as_outcome(error)


client = Needs("predict", signed=True, render=refusal)


@router.get("/cds-services", response_model=dict[str, Any])
@client
async def discover_services(call: Call) -> Response:
    """Each live model that has a binding, with the prefetch templates that it needs."""
    return answer(await call.services.cache.get(cds_services.discover, None))


@router.post(
    "/cds-services/{model}",
    response_model=dict[str, Any],
    openapi_extra=json_body(Hook, all_prefetched=HOOK) | {"parameters": [SERVICE]},
)
@client
async def call_service(call: Call) -> Response:
    """A card for the `patient-view` hook, or 412 if the patient's record cannot be had."""
    bound = await call.services.cache.get(find_bound, call.path_params["model"])
    if not await call.is_large() and (budget := bytes_to_spare(bound, await call.body())) > 0:
        with suppress(OverBudget):  # A hook that fetches more starts again in a process for large bodies.
            found = await assessing.answer_hook(bound, await call.json(), call.services.settings, budget)
            return answer(await stored(call, found))
    async with call.services.large_bodies.turn(stores=bound.binding.store):
        return answer(await call.offload(assessing.answer_large_hook, bound=bound))


@router.post("/cds-services/{model}/feedback", response_model=dict[str, Any], openapi_extra={"parameters": [SERVICE]})
@client
async def take_feedback(
    call: Call, body: Annotated[Feedback, examples(overridden={"feedback": [DECISION]})]
) -> Response:
    """What clinicians did with cards. Monitoring counts it."""
    version = await call.model(call.path_params["model"])
    await asyncio.to_thread(cds_services.take_feedback, call.services.database, version.name, body)
    return answer({})
