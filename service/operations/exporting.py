"""Hand a model over: as a program for another system, or whole, to another installation."""

import hashlib
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import ConfigDict, Field, PlainValidator, ValidationError, model_validator

from service.errors import Conflict, Unusable, shown
from service.fhir.binding import Binding
from service.fhir.binding_checks import check_binding
from service.fhir.horizons import horizon_words
from service.modeling.export.consistency import check_model
from service.modeling.export.formula import formula_of
from service.modeling.export.pmml import as_pmml
from service.modeling.export.r import as_r
from service.modeling.export.sql import as_sql
from service.modeling.spec.document import FORMAT, model_from
from service.modeling.spec.model import Model
from service.operations.context import Context, OnModel
from service.operations.model_answers import ModelRead, describe_new
from service.operations.models import ImportRequest, ModelName
from service.schema import Schema, refusal_of, validated
from service.store.bindings import binding_if_any
from service.store.models import Version, find_model, save_model

SqlName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class ExportQuery(Schema):
    format: Literal["json", "sql", "pmml", "r"] = "json"
    table: SqlName | None = None
    """For `sql`: the table or view to select from. By default `patients`."""
    table_schema: SqlName | None = None
    """For `sql`: the schema that holds the table."""

    @model_validator(mode="after")
    def _table_is_for_sql(self) -> Self:
        if self.format != "sql" and (self.table or self.table_schema):
            raise ValueError("`table` and `table_schema` are for `format=sql`")
        return self


class ModelExportRequest(ExportQuery, OnModel):
    pass


class ExportedModel(Schema):
    """A whole version, as `GET /models/{model}/export` gives it. Only its `name` may be changed."""

    # A newer format may have more fields, and is to be refused as that. In this one they fail the checksum.
    model_config = ConfigDict(extra="allow")

    name: ModelName
    format: int = Field(ge=1, strict=True)
    model: dict[str, Any]
    binding: dict[str, Any] | None = None
    """Its binding to FHIR."""
    dataset_sha256: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """Of the file that it was fitted to, which does not move with it."""
    checksum: str
    """It shows damage and edits. It is no signature: anyone can compute it."""


def _equation_or_export(body: object) -> ImportRequest | ExportedModel:
    """One is chosen first, so that a refusal names the faults of that one alone."""
    is_exported = isinstance(body, dict) and "coefficients" not in body and ("checksum" in body or "model" in body)
    return ExportedModel.model_validate(body) if is_exported else ImportRequest.model_validate(body)


EquationOrExport = Annotated[
    ImportRequest | ExportedModel,
    PlainValidator(_equation_or_export, json_schema_input_type=ImportRequest | ExportedModel),
]


def export_model(context: Context, request: ModelExportRequest) -> bytes:
    version = find_model(context.database, request.model)
    if request.format == "json":
        return orjson.dumps(_whole(context, version))
    formula = formula_of(version.model)
    if request.format == "sql":
        return as_sql(formula, [*filter(None, [request.table_schema]), request.table or "patients"]).encode()
    return (as_pmml if request.format == "pmml" else as_r)(formula, _title(version)).encode()


def import_exported(context: Context, request: ExportedModel) -> ModelRead:
    document = request.model_dump()
    if request.format <= FORMAT and request.checksum != checksum_of(document):
        detail = "The exported model was changed or damaged: only its `name` may differ. Export it again."
        raise Unusable("bad_checksum", detail)
    model = _model_in(request)
    check_model(model, context.settings)
    binding = None if request.binding is None else validated(Binding, request.binding)
    if binding:
        check_binding(binding, model)
    stored_binding = binding.model_dump(mode="json") if binding else None
    return describe_new(
        save_model(context.database, model, request.name, (None, request.dataset_sha256), stored_binding)
    )


def checksum_of(document: dict[str, Any]) -> str:
    """The SHA-256 of all but the name, in a form that survives any JSON library: keys sorted, every number a float."""

    def canonical(value: object) -> object:
        if isinstance(value, dict):
            return {key: canonical(own) for key, own in value.items()}
        if isinstance(value, list):
            return list(map(canonical, value))
        return (value + 0.0).hex() if isinstance(value, int | float) and not isinstance(value, bool) else value

    content = {key: value for key, value in document.items() if key not in ("name", "checksum")}
    return hashlib.sha256(orjson.dumps(canonical(content), option=orjson.OPT_SORT_KEYS)).hexdigest()


def _whole(context: Context, version: Version) -> dict[str, Any]:
    document = {
        "name": version.name,
        "format": FORMAT,
        "model": version.model.model_dump(mode="json", exclude={"format"}),
        "binding": binding_if_any(context.database, version.id),
        "dataset_sha256": version.dataset_sha256,
    }
    return document | {"checksum": checksum_of(document)}


def _model_in(exported: ExportedModel) -> Model:
    """Upgraded as a stored one is."""
    try:
        return model_from(exported.model | {"format": exported.format})
    except Conflict as newer:
        raise Unusable(newer.code, newer.detail) from newer
    except ValidationError as invalid:
        raise refusal_of(invalid) from invalid
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        # An upgrade takes its document to be well formed, as a stored one is.
        raise Unusable("inconsistent_model", f"The exported model is not one of format {exported.format}.") from error


def _title(version: Version) -> str:
    model = version.model
    event = f"{shown(model.label(model.outcome.column))} is {shown(model.outcome.event)}"
    return " ".join(
        filter(None, [f"The model {version.id}: the probability that {event}", horizon_words(model.outcome)])
    )
