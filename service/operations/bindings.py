"""Bind a model version to FHIR, and load it with its binding."""

from service.fhir.binding import Binding, BoundModel, CodedSource, ValueSource, unit_of
from service.fhir.binding_checks import check_binding
from service.fhir.client import load_libraries
from service.modeling.design.units import check_unit
from service.store.bindings import find_binding, set_binding
from service.store.database import Database
from service.store.models import find_model


class BindingRead(Binding):
    model: str


def bind(database: Database, reference: str, binding: Binding) -> BindingRead:
    version = find_model(database, reference)
    check_binding(binding, version.model)
    set_binding(database, version.id, binding.model_dump(mode="json"))
    return BindingRead(model=version.id, **dict(binding))


def read_binding(database: Database, reference: str) -> BindingRead:
    model = find_model(database, reference).id
    return BindingRead(model=model, **find_binding(database, model))


def unbind(database: Database, reference: str) -> None:
    set_binding(database, find_model(database, reference).id, None)


def find_bound(database: Database, reference: str) -> BoundModel:
    """Whatever is slow the first time is done here, off the event loop: the table of units, code lists and HTTP."""
    version = find_model(database, reference)
    binding = Binding(**find_binding(database, version.id))
    for model_input in version.model.design.inputs:
        source = binding.predictors[model_input.name]
        if isinstance(source, ValueSource) and (unit := unit_of(model_input, source)):
            check_unit(unit)
        if isinstance(source, CodedSource):
            _ = source.code_list
    load_libraries()
    bound = BoundModel(version.name, version.version, version.model, binding)
    _ = bound.horizon, bound.horizon_days
    return bound
