"""Bind a model version to FHIR, and load it with its binding."""

from service.fhir.binding import Binding, Bound, Measured, check_binding, unit_of
from service.modeling.design.units import check_unit
from service.store.bindings import find_binding, set_binding
from service.store.database import Database
from service.store.models import find_model


class BindingRead(Binding):
    model: str


def bind(database: Database, reference: str, binding: Binding) -> BindingRead:
    version = find_model(database, reference)
    check_binding(binding, version.model.design)
    set_binding(database, version.id, binding.model_dump(mode="json"))
    return BindingRead(model=version.id, **dict(binding))


def read_binding(database: Database, reference: str) -> BindingRead:
    model = find_model(database, reference).id
    return BindingRead(model=model, **find_binding(database, model))


def unbind(database: Database, reference: str) -> None:
    set_binding(database, find_model(database, reference).id, None)


def find_bound(database: Database, reference: str) -> Bound:
    version = find_model(database, reference)
    binding = Binding(**find_binding(database, version.id))
    for predictor in version.model.design.inputs:
        if isinstance(source := binding.predictors[predictor.name], Measured) and (unit := unit_of(predictor, source)):
            check_unit(unit)  # The table of units is slow to load, so that happens here, off the event loop.
    return Bound(version.name, version.version, version.model, binding)
