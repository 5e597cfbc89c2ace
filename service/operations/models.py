"""Make, describe, test and promote model versions."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from service.errors import Conflict
from service.fhir.binding import Binding
from service.fhir.binding_checks import check_binding
from service.modeling.explore.terms import TermTests, term_tests
from service.modeling.fit.importing import Equation, import_equation
from service.modeling.fit.recalibration import RecalibrationOptions, recalibrate
from service.modeling.fit.revising import Revision, revise
from service.modeling.fit.training import train
from service.modeling.spec.meaning import changes_of_meaning
from service.modeling.spec.model import Model
from service.modeling.spec.options import check_data_options, check_recipe
from service.modeling.spec.recipe import Recipe
from service.operations.context import Context, DatasetReference, OnModel
from service.operations.model_answers import ModelRead, describe, describe_new
from service.operations.names import job_operation
from service.schema import Schema
from service.store.bindings import binding_if_any, has_binding
from service.store.callers import concerns
from service.store.database import Database
from service.store.datasets import StoredTable, open_table
from service.store.models import NAME, find_model, lock_name, read_model, save_model, set_live


def _not_reserved(name: str) -> str:
    if name == "import":
        raise ValueError("a model cannot be named 'import'")
    return name


ModelName = Annotated[str, Field(pattern=f"^{NAME}$"), AfterValidator(_not_reserved)]


class TrainingRequest(Recipe):
    dataset: DatasetReference
    name: ModelName | None = None
    """An existing name gets a new version, which is not live until you make it so. By default a new unique name."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        check_recipe(self)
        return self


class ImportRequest(Equation):
    name: ModelName


class RecalibrationRequest(RecalibrationOptions):
    dataset: DatasetReference

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        check_data_options(self)
        return self


class ModelRecalibrationRequest(RecalibrationRequest, OnModel):
    pass


class ModelRevisionRequest(Revision, OnModel):
    pass


class Promotion(Schema):
    version: int = Field(ge=1, le=999_999_999)
    confirm: bool = False
    """Needed if the outcome, the event, the horizon or a unit would change."""


@job_operation("train")
def train_model(context: Context, request: TrainingRequest) -> ModelRead:
    table = open_table(context.database, request.dataset)
    model = train(table, Recipe(**request.model_dump(exclude={"dataset", "name"})), context.work)
    return _save(context, model, request.name, table)


def import_model(context: Context, request: ImportRequest) -> ModelRead:
    return _save(context, import_equation(request, context.settings), request.name, None)


@job_operation("recalibrate")
def recalibrate_model(context: Context, request: ModelRecalibrationRequest) -> ModelRead:
    base, table = find_model(context.database, request.model), open_table(context.database, request.dataset)
    model = recalibrate(base.model, base.id, table, request, context.work)
    return _save(context, model, base.name, table)


def revise_model(context: Context, request: ModelRevisionRequest) -> ModelRead:
    base = find_model(context.database, request.model)
    model = revise(base.model, base.id, Revision(**request.model_dump(exclude={"model"})))
    if binding := binding_if_any(context.database, base.id):
        check_binding(Binding(**binding), model)  # New fences may shut out one of its values.
    return describe_new(save_model(context.database, model, base.name, (base.dataset, base.dataset_sha256), binding))


def model_terms(context: Context, request: OnModel) -> TermTests:
    version = find_model(context.database, request.model)
    return term_tests(version.model, context.training_table(version), context.work)


def make_live(database: Database, name: str, promotion: Promotion) -> ModelRead:
    with database.writing() as connection:
        lock_name(connection, name)
        old, new = read_model(connection, name), read_model(connection, f"{name}@{promotion.version}")
        if not promotion.confirm and (changes := changes_of_meaning(old.model, new.model)):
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


def _save(context: Context, model: Model, name: str | None, table: StoredTable | None) -> ModelRead:
    dataset = (table.dataset["id"], table.dataset["sha256"]) if table else (None, None)
    return describe_new(save_model(context.database, model, name, dataset))
