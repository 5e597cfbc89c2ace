"""A recipe's `derive`: named expressions, each of which may use earlier ones."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from service.errors import Unusable, shown
from service.modeling.design.expression import Expression, InvalidExpression, columns_in, parse

MOST_CHARACTERS_IN_ALL = 40_000


@contextmanager
def blaming(option: str, name: str | None = None) -> Iterator[None]:
    """Says in which expression a fault lies."""
    place = f"`{option}`" if name is None else f"`{option}`, {shown(name)}"
    try:
        yield
    except InvalidExpression as error:
        raise Unusable("bad_expression", f"{place}: {error}.") from error
    except Unusable as error:
        raise Unusable(error.code, f"{place}: {error.detail}", error.extra) from error


def parsed(derive: Mapping[str, str]) -> dict[str, Expression]:
    if sum(map(len, derive.values())) > MOST_CHARACTERS_IN_ALL:
        raise Unusable(
            "bad_expression", f"`derive`: its expressions may have {MOST_CHARACTERS_IN_ALL} characters in all."
        )
    trees = {}
    for name, text in derive.items():
        with blaming("derive", name):
            trees[name] = parse(text)
    return trees


def ancestry(trees: Mapping[str, Expression], names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The raw columns, and the derived ones in their order, that these columns are or are made from."""
    needed, derived = dict.fromkeys(names), list[str]()
    for name in reversed(list(trees)):
        if name in needed:
            del needed[name]  # If it comes back, it is the raw column that this one replaces.
            needed |= dict.fromkeys(columns_in(trees[name]))
            derived.append(name)
    return list(needed), derived[::-1]
