"""Results as Markdown tables, printed as they come and written into docs/performance.md."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks.measuring import Cost
from tests.harness.service import ROOT

PAGE = ROOT / "docs" / "performance.md"


@dataclass(frozen=True)
class Race:
    """`target` is the least ratio of the peer's time to ours. `as_rate` shows calls a second in place of the time."""

    work: str
    ours: Cost
    peer: Cost | None = None
    target: float | None = None
    as_rate: bool = False

    HEAD = ("Work", "clinlogit", "Peak MB", "Fastest peer", "Its figure", "Its peak MB", "Ratio", "Target")

    def cells(self) -> list[str]:
        own = [self.work, *self._figures(self.ours)]
        if self.peer is None:
            return own + [""] * 5
        ratio = self.peer.seconds / self.ours.seconds
        target = f"{rounded(self.target)}×{'' if ratio >= self.target else ', missed'}" if self.target else ""
        return [*own, self.peer.who, *self._figures(self.peer), f"**{rounded(ratio)}×**", target]

    def _figures(self, cost: Cost) -> list[str]:
        figure = f"{rounded(1 / cost.seconds)} a second" if self.as_rate else duration(cost.seconds)
        return [figure, f"{cost.megabytes:,.0f}"]


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    return f"{rounded(seconds * 1000)} ms" if seconds < 1 else f"{rounded(seconds)} s"


def publish(head: Sequence[str], rows: Iterable[Sequence[str]], write: bool) -> None:
    """With `write`, each row replaces the one with its first cell in the page's table that has this head."""
    top = f"{_line(head)}{'|---' * len(head)}|\n"
    print(top, end="")
    for row in rows:
        print(_line(row), end="", flush=True)
        if write:
            before, after = PAGE.read_text().split(top)
            table = re.match(r"(\|.*\n)*", after)[0]
            lines = {line[2:].split(" | ")[0]: line for line in table.splitlines(keepends=True)} | {row[0]: _line(row)}
            PAGE.write_text(before + top + "".join(lines.values()) + after.removeprefix(table))


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |\n"
