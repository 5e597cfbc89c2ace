"""Warnings about values that a request names and its dataset never holds, which are often misspelt."""

from collections.abc import Iterator

from service.errors import shown
from service.modeling.data.prepared import PreparedTable
from service.modeling.design.expression import Constant, Expression, Name, Operation, parse, walk
from service.modeling.design.inputs import BLANK
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import DataOptions
from service.tables.cells import level_key
from service.tables.table import Labels


def unmatched_notices(table: PreparedTable, options: DataOptions) -> Iterator[Notice]:
    """`table` is the dataset under these options."""
    for name in (name for name in options.recode if name not in table.trees):
        present = {BLANK, *map(level_key, table.source[name].as_labels().levels)}
        for old in (old for old in options.recode[name] if level_key(old) not in present):
            detail = f"`recode` replaces {shown(old)}, which {shown(name)} never holds in this dataset."
            yield Notice(code="unused_recode", column=name, detail=detail)
    for tree in (*table.trees.values(), *([] if options.where is None else [parse(options.where)])):
        yield from _unmatched_levels(table, tree)


def _unmatched_levels(table: PreparedTable, tree: Expression) -> Iterator[Notice]:
    for node in walk(tree):
        match node:
            case Operation("==" | "!=" | "in", (Name(name), *others)) if present := _levels_of(table, name):
                for text in (other.value for other in others if isinstance(other, Constant)):
                    if level_key(text) not in present:
                        detail = f"An expression looks for {shown(text)}, which {shown(name)} never holds."
                        yield Notice(code="unused_level", column=name, detail=detail)


def _levels_of(table: PreparedTable, name: str) -> set[str]:
    """Of a column of text. On new data a derived column may have replaced a raw one, and both have the name."""
    columns = [table[name], table.raw(name)] if name in table.source.names else [table[name]]
    texts = (column for column in columns if isinstance(column, Labels) and column.type == "text")
    return {level_key(level) for column in texts for level in column.levels}
