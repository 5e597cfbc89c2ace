"""What an operation works with. An operation is a function `(Context, request) -> result`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import Field

from service.errors import Conflict, NotFound
from service.modeling.fit.training import recipe_of
from service.modeling.work import Work
from service.schema import Schema
from service.settings import Settings
from service.store.database import Database
from service.store.datasets import StoredTable, find_dataset, open_table
from service.store.models import Version, find_model

Request = TypeVar("Request", bound=Schema)

ModelReference = Annotated[str, Field(description="`name@version`, or `name` for its live version.")]
DatasetReference = Annotated[str, Field(description="A dataset's id, or its name if no other file has that.")]


class OnModel(Schema):
    model: ModelReference


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    work: Work

    def training_table(self, version: Version) -> StoredTable:
        """The dataset that a version was fitted to."""
        if version.dataset is None:
            recipe_of(version.model)
            detail = (
                f"{version.id} came from another installation, without its dataset. "
                "It predicts, and can be tested on a dataset here with `dataset` in /evaluate."
            )
            raise Conflict("dataset_elsewhere", detail)
        try:
            return open_table(self.database, version.dataset)
        except NotFound as error:
            detail = f"The dataset of {version.id} was deleted. The model still predicts, and can be tested on another."
            raise Conflict("dataset_deleted", detail) from error


def pinned(database: Database, request: Request) -> tuple[Request, str | None, str | None]:
    """A request that will mean later what it means now, with the ids of the dataset and model that it works on."""
    ids: dict[str, Any] = {}
    dataset = version = None
    if (reference := getattr(request, "model", None)) is not None:
        version = find_model(database, reference)
        ids["model"] = version.id
    for reference in getattr(request, "models", None) or ():
        version = find_model(database, reference)
        ids.setdefault("models", []).append(version.id)
    if version is not None:
        with suppress(NotFound):
            dataset = version.dataset and find_dataset(database, version.dataset)["id"]
    if (reference := getattr(request, "dataset", None)) is not None:
        dataset = ids["dataset"] = find_dataset(database, reference)["id"]
    return request.model_copy(update=ids), dataset, version.id if version else None
