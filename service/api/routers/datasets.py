"""Upload, list, read and delete datasets."""

from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import Field

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_DATASET
from service.api.routing import Needs, guarded_router
from service.api.uploads import received_file
from service.operations.datasets import DatasetName, Upload, UploadedDataset, upload
from service.settings import shipped
from service.store import datasets
from service.store.datasets import Dataset, DatasetEntry
from service.store.paging import Page, Paging
from service.tables.options import ReadOptions

router = guarded_router("Datasets")
deleting = guarded_router("Delete")

DatasetPath = Annotated[str, Path(description="Its id or name.", openapi_examples={"name": {"value": EXAMPLE_DATASET}})]
FILE = {"type": "string", "format": "binary"}
BODY = {
    "application/octet-stream": {"schema": FILE, "example": (shipped("examples") / "bdi_glu.csv").read_text()},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": FILE}, "required": ["file"]}},
}


class UploadQuery(ReadOptions):
    name: DatasetName | None = Field(None, json_schema_extra={"example": EXAMPLE_DATASET})
    """Stands for the id, as long as no other file has this name."""


@router.post(
    "/datasets", status_code=201, response_model=UploadedDataset, openapi_extra={"requestBody": {"content": BODY}}
)
@Needs("train", upload=True)
async def upload_dataset(call: Call, query: Annotated[UploadQuery, Query()]) -> Response:
    """Send a table of past patients, as the whole body or as the form field `file`. Its content decides the format."""
    options = ReadOptions(**query.model_dump(exclude={"name"}))
    async with received_file(call) as path:
        return await call.run(upload, Upload(path=path, name=query.name, options=options), 201)


@router.get("/datasets", response_model=Page[DatasetEntry])
@Needs("read")
def list_datasets(call: Call, paging: Annotated[Paging, Query()]) -> Response:
    return answer(datasets.list_datasets(call.services.database, paging))


@router.get("/datasets/{dataset}", response_model=Dataset)
@Needs("read")
def read_dataset(call: Call, dataset: DatasetPath) -> Response:
    """How the file was read, and a profile of each column. One that shows rare levels is audited."""
    return answer(datasets.show_dataset(call.services.database, dataset))


@deleting.delete("/datasets/{dataset}", status_code=204)
@Needs("train")
def delete_dataset(call: Call, dataset: DatasetPath) -> None:
    """Erase the rows and every per-row result made from them. Models trained on them still predict."""
    datasets.delete_dataset(call.services.database, dataset)
