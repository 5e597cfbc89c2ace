"""The one prepared table: a dataset after `recode` and `derive`, which training, subgroups and plots all read."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.recoding import recoded
from service.modeling.design.calculation import Operand, as_numbers, calculate, column_of, operand_of
from service.modeling.design.derivation import ancestry, blaming, parsed
from service.modeling.design.expression import Constant, Expression, InvalidExpression, Name, Operation, parse, walk
from service.modeling.spec.recipe import DataOptions, Label, Recipe
from service.stats.arrays import Bools, Ints
from service.tables.cells import level_key, to_number
from service.tables.table import Column, ColumnMetadata, Labels, Numbers, Table

Options = TypeVar("Options", bound=DataOptions)

NOT_FINITE = "Look for a logarithm of 0, a division by 0, or text among numbers"


class PreparedTable(Table):
    """It has every row of `source`, so that rows keep their numbers. A column is made when it is first asked for."""

    def __init__(
        self,
        source: Table,
        recode: Mapping[str, Mapping[str, Label | None]],
        derive: Mapping[str, str],
        categorical: Collection[str] = (),
    ) -> None:
        super().__init__((), source.weight_column)
        self.source, self.trees = source, parsed(derive)
        self._recode, self._categorical = recode, frozenset(categorical)
        self._raw: dict[str, Column] = {}
        self._labels: dict[str, Labels] = {}
        self._results: dict[str, Operand] = {}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.source.names, *self.trees]))

    @property
    def n_rows(self) -> int:
        return self.source.n_rows

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            if name not in self.trees and name not in self.source.names:
                raise self.no_such_column(name)
            self.columns[name] = self._derived(name) if name in self.trees else self.raw(name)
        return self.columns[name]

    def metadata(self, name: str) -> ColumnMetadata:
        return ColumnMetadata() if name in self.trees else self.source.metadata(name)

    def raw(self, name: str) -> Column:
        """The source's column, recoded, even if a derived one has replaced it."""
        if name not in self._raw:
            self._raw[name] = self._typed(recoded(self.source[name], self._recode.get(name)))
        return self._raw[name]

    def labels(self, name: str) -> Labels:
        if name not in self._labels:
            self._labels[name] = self[name].as_labels()
        return self._labels[name]

    def sources(self, names: Iterable[str]) -> list[str]:
        """The raw columns that these are, or are made from."""
        return ancestry(self.trees, names)[0]

    def holds(self, where: str) -> Bools:
        """The rows in which the expression is true. One in which it is missing is not among them."""
        with blaming("where"):
            tree = parse(where)
            self._check_labelled(tree)
            test = as_numbers(calculate(tree, partial(self._operand, self.trees), self.n_rows))
            if np.isinf(test).any():
                raise InvalidExpression(f"it cannot be calculated in row {np.isinf(test).argmax() + 1}. {NOT_FINITE}")
            if not np.isin(test[~np.isnan(test)], (0, 1)).all():
                raise InvalidExpression("it must be a test, such as age >= 18")
        holds: Bools = test == 1
        return holds

    def check_calculable(self, names: Iterable[str], rows: Ints) -> None:
        """Refuse a derived column that is not finite in one of these rows."""
        for name in (name for name in names if name in self.trees):
            if (failed := np.isinf(self._result(name).values[rows])).any():
                row = rows[failed.argmax()]
                first = next(own for own in ancestry(self.trees, [name])[1] if np.isinf(self._result(own).values[row]))
                detail = (
                    f"`derive`, {shown(first)}: the result is not finite in row {row + 1}, and in {failed.sum()} rows "
                    f"in all. {NOT_FINITE}; change the expression, or leave those rows out with `where`."
                )
                raise Unusable("not_finite", detail)

    def _typed(self, column: Column) -> Column:
        return replace(column.as_labels(), type="text") if column.name in self._categorical else column

    def _derived(self, name: str) -> Column:
        column, tree = column_of(name, self._result(name)), self.trees[name]
        if isinstance(tree, Name) and tree.column not in self.trees:  # A renamed column keeps its type and its codes.
            column = replace(self.raw(tree.column), name=name)
        return self._typed(column if name in self.source.names else recoded(column, self._recode.get(name)))

    def _result(self, name: str) -> Operand:
        if name not in self._results:
            order = list(self.trees)
            for needed in (own for own in ancestry(self.trees, [name])[1] if own not in self._results):
                earlier = order[: order.index(needed)]
                with blaming("derive", needed):
                    self._check_labelled(self.trees[needed])
                    self._results[needed] = calculate(self.trees[needed], partial(self._operand, earlier), self.n_rows)
        return self._results[name]

    def _operand(self, derived: Collection[str], name: str) -> Operand:
        return self._result(name) if name in derived else operand_of(self.raw(name))

    def _check_labelled(self, tree: Expression) -> None:
        """In a labelled file, `sex == 1` would never hold: the labels have replaced the codes."""
        for node in walk(tree):
            match node:
                case Operation("==" | "!=" | "in", (Name(name), Constant(value), *_)) if name in self.source.names:
                    if value is not None and (label := labelled(self.source[name], value)) != value:
                        detail = f"{shown(name)} holds the file's labels, so write {listed([label])} for {shown(value)}"
                        raise InvalidExpression(detail)


class Subset(Table):
    """Some rows of a table, each of which may be repeated. A column keeps only the levels that those rows hold."""

    def __init__(self, table: Table, rows: Ints) -> None:
        super().__init__((), table.weight_column)
        self._table, self.rows = table, rows
        self._is_whole = len(rows) == table.n_rows and bool((np.diff(rows) == 1).all())

    @property
    def names(self) -> list[str]:
        return self._table.names

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            self.columns[name] = self.of(self._table[name])
        return self.columns[name]

    def metadata(self, name: str) -> ColumnMetadata:
        return self._table.metadata(name)

    def of(self, column: Column) -> Column:
        """These rows of any column. In a large fit a needless copy would cost more than the arithmetic."""
        return column if self._is_whole else rows_of(column, self.rows)


def rows_of(column: Column, rows: Ints) -> Column:
    """Where the rows hold none of a mixed column's text, they are numbers."""
    taken = column.take(rows)
    if isinstance(taken, Labels) and taken.type == "mixed":
        numbers = [to_number(level) for level in taken.levels]
        if None not in numbers:
            return Numbers(taken.name, np.array([*numbers, None], float)[taken.codes])
    return taken


def with_file_labels(options: Options, source: Table) -> Options:
    """Where the options name a labelled file's codes, they now name the labels that have replaced those."""

    def label(name: str, value: Label) -> Label:
        return labelled(source[name], value) if name in source.names and source.metadata(name).value_labels else value

    recode = {name: {str(label(name, old)): new for old, new in own.items()} for name, own in options.recode.items()}
    changes: dict[str, Any] = {"recode": recode}
    if isinstance(options, Recipe):
        unchanged = {name: level for name, level in options.reference.items() if name not in recode}
        changes["reference"] = options.reference | {name: label(name, level) for name, level in unchanged.items()}
    return options.model_copy(update=changes)


def labelled(column: Column, value: Label) -> Label:
    """The label that a labelled file gives to this code. Any other value stays as it is."""
    key = level_key(value)
    if isinstance(column, Numbers) or key not in column.value_labels or key in map(level_key, column.levels):
        return value
    return column.value_labels[key]
