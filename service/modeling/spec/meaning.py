"""What callers would find changed if one version of a model took another's place."""

from service.modeling.design.derivation import ancestry, parsed
from service.modeling.design.inputs import Numeric
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Label, keyed
from service.tables.cells import level_key


def changes_of_meaning(old: Model, new: Model) -> list[str]:
    before, after = ({v.name: v.unit for v in m.design.inputs if isinstance(v, Numeric)} for m in (old, new))
    units = [f"unit of {name}" for name, unit in before.items() if unit != after.get(name, unit)]
    return [*changes_of_outcome(old, new), *units]


def changes_of_outcome(old: Model, new: Model) -> list[str]:
    """Empty if the two predict the same thing."""
    values = [*old.outcome.labels, *new.outcome.labels, *_recoding(old), *_recoding(new), *old.outcome.codes]
    is_reversed = any({_code(old, value), _code(new, value)} == {0, 1} for value in values)
    units = {old.outcome.time_unit, new.outcome.time_unit} - {None}
    changed = {
        "outcome": old.outcome.column != new.outcome.column or _definition(old) != _definition(new),
        "event": old.outcome.event != new.outcome.event or is_reversed,
        "horizon": old.outcome.horizon != new.outcome.horizon or len(units) > 1,
    }
    return [what for what, differs in changed.items() if differs]


def _recoding(model: Model) -> dict[str, Label | None]:
    recipe = model.summary.recipe
    return keyed(recipe.recode.get(model.outcome.column)) if recipe else {}


def _code(model: Model, value_in_file: Label) -> float | None:
    recoded = _recoding(model).get(level_key(value_in_file), value_in_file)
    return None if recoded is None else model.outcome.code(recoded)


def _definition(model: Model) -> list[object]:
    """How a derived outcome is made: its expressions, and the `recode` of the columns that they read."""
    recipe = model.summary.recipe
    if recipe is None or model.outcome.column not in recipe.derive:
        return []
    trees = parsed(recipe.derive)
    sources, derived = ancestry(trees, [model.outcome.column])
    return [*(trees[name] for name in derived), *(keyed(recipe.recode.get(name)) for name in sources)]
