"""Which columns a model's effects are shown over: its raw inputs, wherever those can be varied."""

from dataclasses import dataclass

from service.modeling.design.design import Design
from service.modeling.design.inputs import Categorical, Input, Variable
from service.modeling.spec.model import Model


@dataclass(frozen=True, eq=False)
class Factor:
    """A column to vary while the others are held. It is the input number `index` of `model`."""

    model: Model
    index: int

    @property
    def variable(self) -> Input:
        return self.model.design.inputs[self.index]


def factors_of(model: Model) -> list[Factor]:
    """In the order of the predictors. An input that makes only the offset is none, as its effect was not estimated.

    A date has no values to vary over, and neither has an imported input without `ranges`. A predictor that is
    derived from such an input stands for itself, unless other predictors would have to change with it.
    """
    design, found = model.design, dict[str, Factor]()
    sources = {name: design.sources(name) for name in design.names}
    derived = [name for name in design.names if name in design.trees]
    opaque = {name for name in derived if not all(_has_values(design.variables[own]) for own in sources[name])}
    on_predictors = _with_predictors_as_inputs(model) if opaque else model
    for place, name in enumerate(design.names):
        fed = {own: {other for other in design.names if own in sources[other]} for own in sources[name]}
        if name not in opaque:
            free = [own for own in fed if not fed[own] & opaque and varies(design.variables[own])]
            found |= {own: Factor(model, design.input_names.index(own)) for own in free}
        elif all(fed[own] == {name} or is_date(design.variables[own]) for own in fed):
            found[name] = Factor(on_predictors, place)
    return list(found.values())


def _has_values(variable: Variable) -> bool:
    """Whether the model knows over which values it can be varied."""
    return isinstance(variable, Categorical) or bool(variable.range or variable.fences or variable.knots)


def varies(variable: Variable) -> bool:
    """An input of a derived column may have been the same in every row."""
    if isinstance(variable, Categorical):
        return len(variable.levels) > 1
    return not (variable.range and variable.range[0] == variable.range[1])


def is_date(variable: Variable) -> bool:
    return not isinstance(variable, Categorical) and variable.date


def _with_predictors_as_inputs(model: Model) -> Model:
    """The offset is held at its mean."""
    design, (intercept, *slopes) = model.design, model.estimates
    return model.changed(
        design=Design(inputs=design.predictors, names=design.names, interactions=design.interactions),
        estimates=[intercept + model.mean_offset, *slopes],
    )
