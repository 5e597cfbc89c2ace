"""Compare two stored models, or one with simpler classifiers."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from service.errors import Unusable
from service.modeling.spec.options import check_data_options
from service.modeling.spec.recipe import NewData
from service.modeling.validate.comparators import ClassifierComparison, compare_classifiers
from service.modeling.validate.comparison import (
    ComparedModel,
    ComparisonOptions,
    ModelComparison,
    compare_on_new_data,
    compare_on_own_rows,
)
from service.modeling.validate.plan import is_changed
from service.operations.context import Context, DatasetReference, ModelReference
from service.operations.names import job_operation
from service.settings import SMALLEST_GROUP
from service.store.audit import disclose
from service.store.datasets import StoredTable, open_table
from service.store.models import Version, find_model


class ComparisonRequest(ComparisonOptions):
    model: ModelReference | None = None
    """One model, to set beside linear discriminant analysis and the linear model."""
    models: Annotated[list[ModelReference], Field(min_length=2, max_length=2)] | None = None
    """Two models, to set beside each other. A difference is the second's less the first's."""
    dataset: DatasetReference | None = None
    """New data for the two `models`. Without it they are cross-validated on their own dataset."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        check_data_options(self)
        if (self.model is None) == (self.models is None):
            raise ValueError("give either `model` or two `models`")
        needs = {"dataset": "models", "include": "models", **dict.fromkeys(NewData.model_fields, "dataset")}
        for name, needed in needs.items():
            if is_changed(self, name) and getattr(self, needed) is None:
                raise ValueError(f"`{name}` needs `{needed}`")
        return self


@job_operation("compare")
def compare(context: Context, request: ComparisonRequest) -> ClassifierComparison | ModelComparison:
    if request.models is not None:
        first, second = (find_model(context.database, reference) for reference in request.models)
        return compare_versions(context, first, second, request.dataset, request)
    version = find_model(context.database, request.model or "")
    table = context.training_table(version)
    comparison = compare_classifiers(version.model, table, request.threshold, request.seed, context.work)
    _disclose_if_few(context, table, comparison["n_patients"])
    return comparison


def compare_versions(
    context: Context, first: Version, second: Version, dataset: str | None, options: ComparisonOptions
) -> ModelComparison:
    """On a dataset, or else on the rows that both were fitted to. `options.include` adds each one's curves."""
    if dataset is not None:
        table = open_table(context.database, dataset)
        comparison = compare_on_new_data((_on(first, table), _on(second, table)), options, context.work)
    elif first.dataset_sha256 is not None and first.dataset_sha256 == second.dataset_sha256:
        table = context.training_table(first)
        other = table if first.dataset == second.dataset else context.training_table(second)
        comparison = compare_on_own_rows((_on(first, table), _on(second, other)), options, context.work)
    else:
        detail = f"{first.id} and {second.id} were not fitted to the same dataset. Give a `dataset` to judge both on."
        raise Unusable("dataset_needed", detail)
    _disclose_if_few(context, table, comparison["n_patients"])
    return comparison


def _on(version: Version, table: StoredTable) -> ComparedModel:
    return ComparedModel(version.id, version.model, table, table.dataset["sha256"] == version.dataset_sha256)


def _disclose_if_few(context: Context, table: StoredTable, n_patients: int) -> None:
    if n_patients < SMALLEST_GROUP:
        disclose(context.database, table.dataset["id"])
