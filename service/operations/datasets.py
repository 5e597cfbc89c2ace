"""Take in a file as a dataset."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

from pydantic import Field

from service.operations.context import Context
from service.schema import Schema
from service.store.datasets import Dataset, save_dataset
from service.tables.options import ReadOptions

DatasetName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class Upload(Schema):
    path: Path
    name: DatasetName | None
    options: ReadOptions


def upload(context: Context, request: Upload) -> Dataset:
    from service.tables.reading import read_table  # Polars is slow to load, and the server never needs it.

    with ThreadPoolExecutor(1) as beside, request.path.open("rb") as file:
        digest = beside.submit(hashlib.file_digest, file, "sha256")
        try:
            table, read_as = read_table(request.path, request.options, context.settings)
        finally:
            sha256 = digest.result().hexdigest()
    return save_dataset(context.database, table, request.name, {"sha256": sha256, "read_as": read_as})
