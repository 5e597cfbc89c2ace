"""What an evaluation is asked to do."""

from functools import cache
from typing import Literal, Self

from pydantic import Field, model_validator

from service.modeling.spec.options import check_data_options
from service.modeling.spec.recipe import NewData, Seed, Threshold
from service.modeling.validate.answers import CurveName
from service.schema import Schema

EvaluationMethod = Literal["loocv", "kfold", "bootstrap", "centres", "external"]

METHODS_OF_OPTION: dict[str, tuple[EvaluationMethod, ...]] = {
    "k": ("loocv", "kfold"),
    "repeats": ("loocv", "kfold"),
    "replicates": ("bootstrap",),
    "centre": ("centres",),
    "include": ("loocv", "kfold", "centres", "external"),
    "subgroups": ("loocv", "kfold", "centres", "external"),
    "categorical": ("loocv", "kfold", "centres", "external"),
    **dict.fromkeys(NewData.model_fields, ("external",)),
}


class EvaluationPlan(NewData):
    method: EvaluationMethod | None = None
    """By default `loocv`, or `kfold` if that is too much work. A `centre` or a `dataset` implies its own method."""
    threshold: Threshold | None = None
    """By default the model's."""
    k: int = Field(10, ge=2, le=1000)
    """The number of folds, capped at the rarer class's count. With `loocv`, they serve the AUC and calibration."""
    repeats: int | None = Field(None, ge=1, le=1000)
    """By default up to 20, and fewer as the rows grow."""
    replicates: int = Field(200, ge=2, le=100_000)
    centre: str | None = None
    """The column that tells each row's hospital, region or period. Each of its values is left out in turn."""
    seed: Seed = 1
    rows: bool = False
    """Add each row's held-out risk."""
    include: list[CurveName] = Field(default_factory=list, max_length=3)
    subgroups: list[str] = Field(default_factory=list, max_length=20)
    """Columns by whose levels, or quartiles, the metrics are also given. The model's recipe applies to them."""
    categorical: list[str] = Field(default_factory=list, max_length=20)
    """Those of the `subgroups` whose numbers are codes, beside the ones that the recipe names."""

    @property
    def first_choice(self) -> EvaluationMethod:
        return self.method or ("loocv" if self.centre is None else "centres")

    @model_validator(mode="after")
    def _options_suit_the_method(self) -> Self:
        check_data_options(self)
        for name, methods in METHODS_OF_OPTION.items():
            if self.first_choice not in methods and is_changed(self, name):
                raise ValueError(f"`{name}` needs the `method` {' or '.join(methods)}")
        if self.method == "centres" and self.centre is None:
            raise ValueError('`method: "centres"` needs `centre`, the column that tells each row\'s centre')
        if not set(self.categorical) <= set(self.subgroups):
            raise ValueError("`categorical` can name only columns that are in `subgroups`")
        return self


def is_changed(request: Schema, name: str) -> bool:
    """Whether a field differs from its default. A job's request spells out every field, so being set tells nothing."""
    return bool(getattr(request, name) != _default(type(request), name))


@cache
def _default(schema: type[Schema], name: str) -> object:
    return schema.model_fields[name].get_default(call_default_factory=True)
