"""Datasets, stored column by column so that a call loads only what it uses."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NotRequired, cast

import numpy as np
import sqlalchemy as sa
from typing_extensions import TypedDict

from service.errors import Conflict, NotFound, listed, shown
from service.settings import usable_cores
from service.store.audit import disclose
from service.store.callers import caller, concerns
from service.store.column_parts import ColumnPart, joined, parts_of
from service.store.database import Database, new_id
from service.store.packing import unpack
from service.store.paging import Page, Paging, page_of
from service.store.tables import dataset_columns, datasets
from service.tables.options import ReadAs
from service.tables.profile import ColumnProfile, describes_few, profile, without_identifiers
from service.tables.table import Column, ColumnMetadata, Labels, Numbers, Table

PARTS = sa.select(*dataset_columns.c["position", "levels", "cells"]).where(
    dataset_columns.c.dataset == sa.bindparam("dataset"),
    (dataset_columns.c.position % sa.bindparam("n_columns")).between(sa.bindparam("first"), sa.bindparam("last")),
)
CELLS_PER_QUERY = 50_000


class DatasetEntry(TypedDict):
    id: str
    name: str | None
    created_at: datetime
    n_rows: int


class Source(TypedDict):
    """`read_as` is null for a dataset that was not uploaded."""

    sha256: str
    read_as: ReadAs | None
    true_coefficients: NotRequired[dict[str, float]]


class Dataset(DatasetEntry, Source):
    """`weight_column` is there if the file declares a weight."""

    columns: list[ColumnProfile]
    weight_column: NotRequired[str]


# By column and code. They are stored with the description but never shown, since labels may be patients' names.
ValueLabelsByColumn = dict[str, dict[str, str]]


class StoredTable(Table):
    """Loads each column when it is first asked for, with the next ones if they are short."""

    def __init__(self, database: Database, dataset: Dataset, value_labels: ValueLabelsByColumn) -> None:
        super().__init__((), dataset.get("weight_column"))
        self.dataset, self._database, self._value_labels = dataset, database, value_labels
        self._positions = {column["name"]: position for position, column in enumerate(dataset["columns"])}
        self._reader = caller.get()

    @property
    def names(self) -> list[str]:
        return list(self._positions)

    @property
    def n_rows(self) -> int:
        return self.dataset["n_rows"]

    def __getitem__(self, name: str) -> Column:
        if name in self._positions and name not in self.columns:
            self._load(self._positions[name])
        return super().__getitem__(name)

    def metadata(self, name: str) -> ColumnMetadata:
        if name not in self._positions:
            return super().metadata(name)
        described = self.dataset["columns"][self._positions[name]]
        value_labels = self._value_labels.get(name, {})
        return ColumnMetadata(label=described.get("label"), value_labels=value_labels, repeats=described.get("repeats"))

    def _load(self, first: int) -> None:
        n_columns, last = len(self._positions), first + CELLS_PER_QUERY // self.n_rows
        wanted = {"dataset": self.dataset["id"], "n_columns": n_columns, "first": first, "last": last}
        with self._database.reading() as connection:
            rows = connection.execute(PARTS, wanted).all()
        if not rows:
            raise _not_found(self.dataset["id"])
        self._reader.opened.append(self.dataset["id"])
        parts = defaultdict[int, list[ColumnPart]](list)
        for row in sorted(rows, key=lambda row: row.position):
            parts[row.position % n_columns].append(ColumnPart(row.levels, row.cells))
        for position, own in parts.items():
            levels, packed = joined(own)
            described, cells = self.dataset["columns"][position], unpack(packed)
            name, kind = described["name"], described["type"]
            column = Numbers(name, cells) if kind == "number" else Labels(name, cells.astype(np.int32), levels, kind)
            self.columns.setdefault(name, replace(column, **vars(self.metadata(name))))


def save_dataset(database: Database, table: Table, name: str | None, source: Source) -> Dataset:
    entry = DatasetEntry(id=new_id("ds"), name=name, created_at=datetime.now(UTC), n_rows=table.n_rows)
    concerns(entry["id"])
    # Writing takes one core and waits for the disk. Meanwhile the others pack the next columns, and then profile them.
    with ThreadPoolExecutor(usable_cores()) as cores:
        parts, profiles = cores.map(parts_of, table.columns.values()), cores.map(profile, table.columns.values())
        with database.writing() as connection:
            connection.execute(datasets.insert(), {**entry, "sha256": source["sha256"], "description": {}})
            for position, own in enumerate(parts):
                for number, part in enumerate(own):
                    place = {"dataset": entry["id"], "position": number * len(table.columns) + position}
                    connection.execute(dataset_columns.insert(), place | part._asdict())
            dataset = cast(Dataset, {**entry, **source, "columns": list(profiles)})
            if table.weight_column:
                dataset["weight_column"] = table.weight_column
            connection.execute(
                datasets.update().filter_by(id=entry["id"]), {"description": _description(dataset, table)}
            )
    return dataset


def _description(dataset: Dataset, table: Table) -> dict[str, object]:
    """All that has no column of its own in `datasets`."""
    description = {key: value for key, value in dataset.items() if key not in datasets.c}
    if value_labels := {name: column.value_labels for name, column in table.columns.items() if column.value_labels}:
        description["value_labels"] = value_labels
    return description


def find_dataset(database: Database, reference: str) -> Dataset:
    """By id, or by a name that only one file has."""
    return open_table(database, reference).dataset


def show_dataset(database: Database, reference: str) -> Dataset:
    """For an answer. A profile that describes only a few patients is audited as a read of them."""
    dataset = find_dataset(database, reference)
    # Earlier versions stored some that are no longer shown.
    dataset["columns"] = list(map(without_identifiers, dataset["columns"]))
    if any(describes_few(column, dataset["n_rows"]) for column in dataset["columns"]):
        disclose(database, dataset["id"])
    return dataset


def others_with_name(database: Database, dataset: Dataset) -> list[str]:
    """The ids of the other datasets that have this one's name, newest first."""
    if dataset["name"] is None:
        return []
    others = sa.select(datasets.c.id).where(datasets.c.name == dataset["name"], datasets.c.id != dataset["id"])
    with database.reading() as connection:
        return list(connection.scalars(others.order_by(datasets.c.created_at.desc())))


def open_table(database: Database, reference: str) -> StoredTable:
    with database.reading() as connection:
        rows = _matches(connection, reference)
    if any((row.sha256, row.description) != (rows[0].sha256, rows[0].description) for row in rows):
        raise _ambiguous(reference, [row.id for row in rows])
    found = {str(name): value for name, value in rows[0]._asdict().items()}
    description = found.pop("description")
    value_labels = description.pop("value_labels", {})
    return StoredTable(database, cast(Dataset, found | description), value_labels)


def list_datasets(database: Database, paging: Paging) -> Page[DatasetEntry]:
    return page_of(database, sa.select(*datasets.c["id", "name", "created_at", "n_rows"]), paging)


def delete_dataset(database: Database, reference: str) -> None:
    with database.erasing() as connection:
        ids = [row.id for row in _matches(connection, reference)]
        if len(ids) > 1:
            raise _ambiguous(reference, ids)
        concerns(ids[0])
        connection.execute(datasets.delete().where(datasets.c.id == ids[0]))


def _matches(connection: sa.Connection, reference: str) -> list[sa.Row[*tuple[Any, ...]]]:
    for key in (datasets.c.id, datasets.c.name) if "\0" not in reference else ():
        if rows := connection.execute(
            datasets.select().where(key == reference).order_by(datasets.c.created_at.desc())
        ).all():
            return list(rows)
    raise _not_found(reference)


def _not_found(reference: str) -> NotFound:
    return NotFound(
        "dataset_not_found", f"There is no dataset {shown(reference)}. GET /datasets lists those that exist."
    )


def _ambiguous(reference: str, ids: list[str]) -> Conflict:
    return Conflict("ambiguous_dataset", f"Several datasets are named {shown(reference)}. Use an id: {listed(ids)}.")
