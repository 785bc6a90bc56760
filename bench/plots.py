from pathlib import Path

from matplotlib.figure import Figure

from .results import OURS, Result, by_case, suites_in


def draw(folder: Path, device: str, results: list[Result]) -> None:
    """A picture for each suite: every contender's time, on a line for each case."""
    for suite in suites_in(results):
        cases = by_case(results, suite)
        figure = Figure(figsize=(10, 1.6 + 0.24 * len(cases)), layout="constrained")
        axes = figure.subplots()
        names = dict.fromkeys(result.contender for row in cases.values() for result in row)
        for nth, name in enumerate(names):
            points = [
                (result.median_us, line)
                for line, row in enumerate(cases.values())
                for result in row
                if result.contender == name
            ]
            marker = (
                "o"
                if name == OURS
                else "|"
                if name in ("one read", "plain pass")
                else "s^vDP<>X"[nth % 8]
            )
            color = "black" if name == OURS else f"C{nth - 1}"
            axes.scatter(
                *zip(*points, strict=True), label=name, marker=marker, color=color, zorder=3
            )
        axes.set_yticks(range(len(cases)), list(cases), fontsize=8)
        axes.set(
            xscale="log", xlabel="median µs a call (left is faster)", ylim=(len(cases) - 0.5, -0.5)
        )
        axes.set_title(f"{suite} on {device}", fontsize=10)
        axes.grid(alpha=0.3, which="both")
        figure.legend(loc="outside lower center", ncols=5, fontsize=8)
        figure.savefig(folder / f"{suite}.png", dpi=90)
