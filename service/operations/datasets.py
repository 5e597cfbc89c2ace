"""Take in a file as a dataset."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, cast

from pydantic import Field

from service.errors import listed, shown
from service.modeling.spec.notices import Notice
from service.operations.context import Context
from service.schema import Schema
from service.store.datasets import Dataset, others_with_name, save_dataset
from service.tables.options import ReadOptions

DatasetName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class Upload(Schema):
    path: Path
    name: DatasetName | None
    options: ReadOptions


class UploadedDataset(Dataset):
    warnings: list[Notice]


def upload(context: Context, request: Upload) -> UploadedDataset:
    from service.tables.reading import read_table  # Polars is slow to load, and the server never needs it.

    with ThreadPoolExecutor(1) as beside, request.path.open("rb") as file:
        digest = beside.submit(hashlib.file_digest, file, "sha256")
        try:
            table, read_as = read_table(request.path, request.options, context.settings, context.settings.code_page)
        finally:
            sha256 = digest.result().hexdigest()
    dataset = save_dataset(context.database, table, request.name, {"sha256": sha256, "read_as": read_as})
    others = others_with_name(context.database, dataset)
    return cast(UploadedDataset, {**dataset, "warnings": [_name_taken(dataset, others)] if others else []})


def _name_taken(dataset: Dataset, others: list[str]) -> Notice:
    detail = (
        f"The name {shown(dataset['name'])} also belongs to {listed(others)}. A name that stands for different files "
        f"is refused, so use the id {shown(dataset['id'])}, or delete the other datasets."
    )
    return Notice(code="name_taken", detail=detail)
