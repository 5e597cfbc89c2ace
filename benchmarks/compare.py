"""Run the service beside its peers, and print the ratios."""

import argparse
from collections.abc import Iterator

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.computing import LOOCV_TARGETS, bootstrap, fit, loocv, simulation, train
from benchmarks.estimators import imputation, lasso
from benchmarks.neighbours import neighbours
from benchmarks.resampling import awkward, patients, selection
from benchmarks.serving import busy, predict, start
from benchmarks.tables import PAGE, Race, publish

GROUPS = {
    group.__name__: group
    for group in (
        predict,
        busy,
        neighbours,
        start,
        fit,
        train,
        loocv,
        patients,
        awkward,
        selection,
        bootstrap,
        simulation,
        lasso,
        imputation,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--write", action="store_true", help="put the rows and the plot in docs/performance.md")
    arguments = parser.parse_args()

    def rows() -> Iterator[list[str]]:
        for name in arguments.only:
            races = []
            for race in GROUPS[name]():
                races.append(race)
                yield race.cells()
            if name == "loocv" and arguments.write:
                plot({n_rows: race for (n_rows, width), race in zip(LOOCV_TARGETS, races, strict=True) if width == 20})

    publish(Race.HEAD, rows(), arguments.write)


def plot(races: dict[int, Race]) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    peer, ours = zip(*((race.peer.seconds, race.ours.seconds) for race in races.values()), strict=True)
    axes.loglog(list(races), peer, "s--", color="#D55E00", label="Fastest refit loop, scaled up from a few folds")
    axes.loglog(list(races), ours, "o-", color="#0072B2", label="clinlogit /evaluate, through HTTP")
    axes.set(title="Leave-one-out with 20 predictors", xlabel="Rows", ylabel="Seconds")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,.10g}")
    axes.grid(alpha=0.3)
    axes.legend()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "loocv"}):
        figure.savefig(PAGE.with_name("loocv.svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
