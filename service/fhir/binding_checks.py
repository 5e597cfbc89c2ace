"""Whether a binding fits a model."""

from collections.abc import Iterable

from service.errors import Unusable, listed, shown, suggestion
from service.fhir.binding import (
    AgeSource,
    Binding,
    DateSource,
    GenderSource,
    InputSource,
    ObservationSource,
    PresenceSource,
    ValueSource,
    unit_of,
)
from service.fhir.horizons import check_horizon
from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.design.units import check_unit, convert
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Label


def check_binding(binding: Binding, model: Model) -> None:
    """Refuse a binding that could not give this model its values, or would misstate its horizon."""
    design = model.design
    faults = [
        f"{shown(name)} is not one of the model's inputs.{suggestion(name, design.input_names)}"
        for name in [name for name in binding.predictors if name not in design.input_names][:10]
    ]
    if lacking := [name for name in design.input_names if name not in binding.predictors]:
        faults.append(f"These inputs need a source: {listed(lacking)}.")
    for model_input in design.inputs:
        try:
            if source := binding.predictors.get(model_input.name):
                _check_source(model_input, source)
        except Unusable as error:
            faults.append(f"{shown(model_input.name)}: {error.detail}")
    if faults:
        raise Unusable("bad_binding", " ".join(faults))
    check_horizon(model.outcome, binding.horizon_days)


def _check_source(model_input: Input, source: InputSource) -> None:
    if isinstance(source, DateSource) != (isinstance(model_input, Numeric) and model_input.date):
        raise Unusable("bad_binding", "The source `date` is for an input that is a date, and no other source is.")
    if isinstance(source, DateSource):
        return
    if isinstance(source, GenderSource):
        _check_values(model_input, source.values.values())
    elif isinstance(source, PresenceSource):
        _check_values(model_input, [source.present, source.absent])
        if model_input.read(source.present) == model_input.read(source.absent):
            raise Unusable("bad_binding", "`present` and `absent` must differ.")
        if source.recent_onset and source.max_age_days is None:
            raise Unusable("bad_binding", "`recent_onset` needs `max_age_days`.")
    elif isinstance(source, ValueSource) and source.values:
        if source.unit or source.molar_mass or source.unit_aliases:
            raise Unusable("bad_binding", "A coded value has no `unit`, `unit_aliases` or `molar_mass`.")
        _check_values(model_input, source.values.values())
    elif isinstance(model_input, Categorical):
        raise Unusable(
            "bad_binding", f"It is a category, so its source needs `values` for {listed(model_input.levels)}."
        )
    elif isinstance(source, AgeSource):
        if model_input.binary or model_input.unit not in (None, "a"):
            raise Unusable("bad_binding", "An age is in completed years (`a`), and the model takes something else.")
    elif unit := unit_of(model_input, source):
        for own in (unit, *(source.unit_aliases or {}).values()):
            check_unit(own)
        if source.unit and convert(1, source.unit, unit) != 1:
            raise Unusable("bad_binding", f"The model takes {shown(unit)}. Leave `unit` out: values are converted.")
    elif isinstance(source, ObservationSource) or source.unit_aliases:
        raise Unusable("bad_binding", "The model has no unit for it. Give its `unit`, or `values` if it is coded.")


def _check_values(model_input: Input, values: Iterable[Label | None]) -> None:
    floor, _, _, ceiling = model_input.limits
    for value in values:
        coded = model_input.read(value)
        is_binary = isinstance(model_input, Numeric) and model_input.binary
        if coded < floor or coded > ceiling or (is_binary and 0 < coded < 1):
            raise Unusable("bad_binding", f"The model does not take the value {shown(value)}.")
