"""Replace a column's values as the recipe says."""

from collections.abc import Mapping

import numpy as np

from service.modeling.design.inputs import BLANK
from service.modeling.spec.recipe import Label, keyed
from service.tables.cells import IDENTIFIER, level_key, to_number
from service.tables.table import Column, Labels, Numbers


def recoded(column: Column, replacements: Mapping[str, Label | None] | None) -> Column:
    """Where only numbers remain, as once `<0.5` is replaced, the column is numeric. Codes such as `01` stay text."""
    if not replacements:
        return column
    labels, replacements = column.as_labels(), keyed(replacements)
    # The last entry is for the empty cells, whose code is −1.
    cells = [replacements.get(level_key(level), level) for level in labels.levels]
    cells.append(replacements.get(BLANK) if labels.missing.any() else None)
    are_codes = any(isinstance(cell, str) and IDENTIFIER.match(cell) for cell in cells)
    numbers = [None if are_codes else to_number(cell) for cell in cells]
    n_text = sum(cell is not None and number is None for cell, number in zip(cells, numbers, strict=True))
    if not n_text:
        return Numbers(column.name, np.array(numbers, float)[labels.codes], value_labels=column.value_labels)
    spelling = {level_key(cell): str(cell) for cell in reversed(cells) if cell is not None}
    index = {key: place for place, key in enumerate(spelling)}
    codes = np.array([-1 if cell is None else index[level_key(cell)] for cell in cells], np.int32)
    mostly_numbers = n_text < len(cells) - numbers.count(None)
    kind = "mixed" if mostly_numbers else "text" if labels.type == "mixed" else labels.type
    return Labels(column.name, codes[labels.codes], list(spelling.values()), kind, value_labels=column.value_labels)
