"""Draw the headline rows of a results file: ``python -m bench.chart results.json``."""

import argparse
import json
from itertools import groupby
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bench import RELEASE
from bench.report import digits, duration

OURS, PEER, INK = "#0072B2", "#B4B9C0", "#24292F"
# With a fixed salt and no date, the same results give the same file.
STYLE: Any = {"font.size": 9, "text.color": INK, "svg.hashsalt": "dtree"}
NAMES = {"LightGBM": "LightGBM (binned)"}


def draw(results: dict[str, Any]) -> Figure:
    rows = [row for row in results["rows"] if row["suite"] == "headline"]
    # The picture compares dtree with other libraries, not with its own earlier release.
    compared = {row["job"] for row in rows if row["contender"] not in ("dtree", RELEASE)}
    rows = [row for row in rows if row["job"] in compared]
    if not rows:
        raise SystemExit("These results have no peers in the headline suite.")
    jobs = {name: list(group) for name, group in groupby(rows, lambda row: row["job"])}
    figure = Figure(figsize=(7.5, 0.6 + 0.4 * len(jobs) + 0.25 * len(rows)), layout="constrained")
    heights = [len(group) for group in jobs.values()]
    panels = figure.subplots(len(jobs), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (job, group) in zip(panels, jobs.items(), strict=True):
        seconds = [row["seconds"] for row in group]
        bars = axes.barh(
            [NAMES.get(row["contender"], row["contender"]) for row in group],
            seconds,
            height=0.75,
            color=[PEER if "ratio" in row else OURS for row in group],
        )
        labels = [
            duration(row["seconds"]) + (f"  ({digits(row['ratio'])}×)" if "ratio" in row else "")
            for row in group
        ]
        axes.bar_label(bars, labels, padding=4)
        axes.set_title(job, loc="left", fontsize=10, fontweight="bold", pad=3)
        axes.set(xlim=(0, 1.25 * max(seconds)), ylim=(len(group) - 0.5, -0.5), xticks=[])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    run = results["run"]
    scale = "" if run["scale"] == 1 else f", {run['scale']:.0%} of the rows"
    figure.suptitle(f"Time to fit one tree ({run['threads']} threads{scale}; shorter is better)")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path, help="written by python -m bench --json")
    parser.add_argument("image", type=Path, nargs="?", default=Path("docs/images/benchmark.svg"))
    arguments = parser.parse_args()
    arguments.image.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE):
        figure = draw(json.loads(arguments.results.read_text()))
        figure.savefig(arguments.image, metadata={"Date": None})


if __name__ == "__main__":
    main()
