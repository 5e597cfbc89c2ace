"""Which columns a recipe makes predictors, and which it cannot."""

from collections import Counter
from dataclasses import dataclass

from service.errors import Unusable, listed, shown
from service.modeling.data.prepared import PreparedTable, Subset
from service.modeling.data.screening import unfit, unfit_number
from service.modeling.design.derivation import ancestry
from service.modeling.design.expression import Constant, Expression, uses, walk
from service.modeling.spec.model import ExclusionReason
from service.modeling.spec.options import roles_of
from service.modeling.spec.recipe import Recipe
from service.tables.table import Numbers, Table


@dataclass(frozen=True)
class Candidates:
    names: list[str]
    unfit: dict[str, ExclusionReason]

    def without(self, faults: dict[str, ExclusionReason]) -> "Candidates":
        return Candidates([name for name in self.names if name not in faults], self.unfit | faults)

    def check(self, recipe: Recipe) -> None:
        """An unfit column is left out silently only if the user did not ask for it."""
        for name, reason in self.unfit.items():
            if recipe.predictors is not None or name in recipe.singled_out:
                raise Unusable("unusable_predictor", f"{shown(name)} cannot be a predictor ({reason}). Leave it out.")
        if not self.names and recipe.predictors is None and recipe.offset is None:
            reasons = "".join(f" {shown(name)}: {reason}." for name, reason in list(self.unfit.items())[:10])
            raise Unusable("no_predictors", f"The dataset has no column that can be a predictor.{reasons}")


def training_table(source: Table, recipe: Recipe) -> PreparedTable:
    return PreparedTable(source, recipe.recode, recipe.derive, {*recipe.categorical, *recipe.reference})


def check_columns(table: PreparedTable, recipe: Recipe) -> None:
    """Every column that the recipe names exists, and is of a kind that the option can apply to."""
    for name in recipe.derive:
        if name in table.source.names:
            detail = f"`derive`, {shown(name)}: the dataset has that column already. Give the new one another name."
            raise Unusable("column_exists", detail)
        table[name]
    options = (recipe.categorical, recipe.reference, recipe.recode, recipe.units, recipe.ranges, recipe.labels)
    known = set(table.names)
    for names in (*options, recipe.exclude, recipe.named_as_is, recipe.singled_out, recipe.predictors or ()):
        for name in (name for name in names if name not in known):
            raise table.no_such_column(name)


def candidates_of(table: PreparedTable, eligible: Subset, recipe: Recipe) -> Candidates:
    """With `predictors` omitted, a derived column stands in place of those that it is made from."""
    roles, left_out = {column: role for role, column in roles_of(recipe).items()}, set(recipe.exclude)
    names = recipe.predictors
    if names is None:
        # One that only defines the cohort is constant in it, and replaces nothing.
        made = [n for n in table.trees if n in roles or _fault(eligible, n, recipe) != "constant"]
        replaced = {used for name in made for part in ancestry(table.trees, [name]) for used in part if used != name}
        left_out |= roles.keys() | (replaced - recipe.singled_out)
        names = table.names
    names = [name for name in names if name not in left_out]
    _check_predictors(names, roles, recipe)
    _check_derived(table, recipe.with_offset(names), recipe)
    return Candidates(names, {}).without({name: fault for name in names if (fault := _fault(eligible, name, recipe))})


def handles_gaps(tree: Expression) -> bool:
    """Whether an expression tests for a missing value, or makes one."""
    return uses(tree, "missing") or Constant(None) in walk(tree)


def _fault(table: Table, name: str, recipe: Recipe) -> ExclusionReason | None:
    column = table[name]
    is_categorical = name in recipe.categorical or name in recipe.reference
    is_named = recipe.predictors is not None or name in recipe.recode or name in recipe.singled_out
    if fault := unfit(column, is_categorical, is_named):
        return fault
    is_vouched_for = is_named or name in recipe.derive or name in recipe.units or recipe.takes_as_is(name)
    return unfit_number(column) if isinstance(column, Numbers) and not is_vouched_for else None


def _check_predictors(names: list[str], roles: dict[str, str], recipe: Recipe) -> None:
    for name, count in Counter(names).items():
        if name in roles or count > 1:
            fault = f"the `{roles[name]}`" if name in roles else "repeated"
            raise Unusable("bad_predictors", f"{shown(name)} is in `predictors` and is {fault}.")
    if strays := sorted(recipe.singled_out - set(names)):
        detail = f"{listed(strays)} must be a predictor to have a spline or an interaction, or to be in `keep`."
        raise Unusable("bad_predictors", detail)
    for pair, count in Counter(map(frozenset, recipe.interactions)).items():
        if len(pair) == 1 or count > 1:
            detail = f"The interaction of {listed(sorted(pair))} must be of two different predictors, and given once."
            raise Unusable("bad_interaction", detail)


def _check_derived(table: PreparedTable, used: list[str], recipe: Recipe) -> None:
    inputs, derived = ancestry(table.trees, used)
    for name in derived:
        for option in ("recode", "units", "ranges"):
            if name in getattr(recipe, option):
                detail = f"`{option}` names {shown(name)}, which `derive` makes. It applies to the raw columns."
                raise Unusable("derived_column", detail)
        if recipe.imputes and handles_gaps(table.trees[name]):
            detail = (
                f"`derive`, {shown(name)} deals with gaps itself, and `missing` would fill them before it does. "
                "Use one of the two, and `recode` to make a value missing."
            )
            raise Unusable("conflicting_options", detail)
    if recipe.outcome in (*inputs, *derived):
        raise Unusable("bad_predictors", f"A predictor or the offset is made from the outcome {shown(recipe.outcome)}.")
