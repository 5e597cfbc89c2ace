"""What an operation works with. An operation is a function `(Context, request) -> result`."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from service.errors import Conflict, NotFound
from service.modeling.training import recipe_of
from service.modeling.work import Work
from service.schema import Schema
from service.settings import Settings
from service.store.database import Database
from service.store.datasets import StoredTable, open_table
from service.store.models import Version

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
        try:
            return open_table(self.database, version.dataset or "")
        except NotFound as error:
            detail = f"The dataset of {version.id} was deleted. The model still predicts, and can be tested on another."
            raise Conflict("dataset_deleted", detail) from error
