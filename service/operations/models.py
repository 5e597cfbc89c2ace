"""Make, describe, test and promote model versions."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from service.errors import Conflict
from service.modeling.design.inputs import Input, Numeric
from service.modeling.explore.terms import TermTests, term_tests
from service.modeling.fit.importing import Equation, import_equation
from service.modeling.fit.recalibration import Update, recalibrate
from service.modeling.fit.training import train
from service.modeling.spec.model import Model, Summary
from service.modeling.spec.recipe import Recipe
from service.operations.context import Context, DatasetReference, OnModel
from service.operations.names import job_operation
from service.schema import Schema
from service.store.bindings import has_binding
from service.store.callers import concerns
from service.store.database import Database
from service.store.datasets import open_table
from service.store.models import NAME, Version, find_model, lock_name, read_model, save_model, set_live


def _not_reserved(name: str) -> str:
    if name == "import":
        raise ValueError("a model cannot be named 'import'")
    return name


ModelName = Annotated[str, Field(pattern=f"^{NAME}$"), AfterValidator(_not_reserved)]


class Training(Recipe):
    dataset: DatasetReference
    name: ModelName | None = None
    """An existing name gets a new version, which is not live until you make it so. By default a new unique name."""


class Import(Equation):
    name: ModelName


class NewPopulation(Update):
    dataset: DatasetReference


class Recalibrating(NewPopulation, OnModel):
    pass


class Promotion(Schema):
    version: int = Field(ge=1, le=999_999_999)
    confirm: bool = False
    """Needed if the outcome, the event or a unit would change."""


class _Identity(Schema):
    id: str
    name: str
    version: int
    live: bool
    created_at: datetime
    dataset: str | None
    dataset_sha256: str | None


class ModelRead(Summary, _Identity):
    inputs: list[Input]
    """What each predictor takes: its levels, or its unit, range and fences."""


def describe(version: Version) -> ModelRead:
    identity = {name: value for name, value in vars(version).items() if name != "model"}
    return ModelRead(**dict(version.model.summary), **identity, inputs=version.model.design.inputs)


@job_operation("train")
def train_model(context: Context, request: Training) -> ModelRead:
    table = open_table(context.database, request.dataset)
    model = train(table, Recipe(**request.model_dump(exclude={"dataset", "name"})), context.work)
    return describe(save_model(context.database, model, request.name, table.dataset))


def import_model(context: Context, request: Import) -> ModelRead:
    return describe(save_model(context.database, import_equation(request, context.settings), request.name, None))


@job_operation("recalibrate")
def recalibrate_model(context: Context, request: Recalibrating) -> ModelRead:
    base, table = find_model(context.database, request.model), open_table(context.database, request.dataset)
    model = recalibrate(base.model, base.id, table, request, context.work)
    return describe(save_model(context.database, model, base.name, table.dataset))


def model_terms(context: Context, request: OnModel) -> TermTests:
    version = find_model(context.database, request.model)
    return term_tests(version.model, context.training_table(version), context.work)


def make_live(database: Database, name: str, promotion: Promotion) -> ModelRead:
    with database.writing() as connection:
        lock_name(connection, name)
        old, new = read_model(connection, name), read_model(connection, f"{name}@{promotion.version}")
        if not promotion.confirm and (changes := _changes_of_meaning(old.model, new.model)):
            detail = (
                f"From {old.id} to {new.id}, callers would meet another {', '.join(changes)}. Send `confirm: true`."
            )
            raise Conflict("meaning_changes", detail)
        if has_binding(connection, old.id) and not has_binding(connection, new.id):
            detail = f"Record systems would lose this model. PUT /models/{new.id}/fhir first, or unbind {old.id}."
            raise Conflict("binding_missing", detail)
        concerns(new.id)
        set_live(connection, name, new.version)
        return describe(read_model(connection, name))


def _changes_of_meaning(old: Model, new: Model) -> list[str]:
    before, after = ({p.name: p.unit for p in m.design.inputs if isinstance(p, Numeric)} for m in (old, new))
    changed = {
        "outcome": old.outcome.column != new.outcome.column,
        "event": old.outcome.event != new.outcome.event,
        **{f"unit of {name}": unit != after.get(name, unit) for name, unit in before.items()},
    }
    return [what for what, differs in changed.items() if differs]
