"""A picture for each suite."""

from pathlib import Path

from matplotlib.figure import Figure

from .results import OURS, SWEEPS, Result, by_case, leads, suites_in


def _times_by_case(results: list[Result], suite: str) -> Figure:
    """Every contender's time, on a line for each case."""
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
        is_yardstick = name in ("one read", "plain pass")
        marker = "o" if name == OURS else "|" if is_yardstick else "s^vDP<>X"[nth % 8]
        color = "black" if name == OURS else f"C{nth - 1}"
        axes.scatter(*zip(*points, strict=True), label=name, marker=marker, color=color, zorder=3)
    axes.set_yticks(range(len(cases)), list(cases), fontsize=8)
    axes.set(xscale="log", xlabel="median µs a call (left is faster)")
    axes.set(ylim=(len(cases) - 0.5, -0.5))
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside lower center", ncols=5, fontsize=8)
    return figure


def _speed_over_size(results: list[Result]) -> Figure:
    """A panel for each primitive. The cases are named as in "sort, 2^10, replayed"."""
    curves: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for result in results:
        primitive, size, _ = result.case.split(", ")
        point = (power := int(size[2:])), 2**power / result.median_us / 1e3
        curves.setdefault(primitive, {}).setdefault(result.contender, []).append(point)
    rows = -(len(curves) // -6)
    figure = Figure(figsize=(12, 0.9 + 1.9 * rows), layout="constrained")
    names, legend = [*dict.fromkeys(result.contender for result in results)], {}
    for nth, (primitive, contenders) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, 6, nth)
        for name, points in contenders.items():
            color = "black" if name == OURS else f"C{names.index(name) - 1}"
            line = axes.plot(*zip(*points, strict=True), ".-", color=color, lw=1.2)[0]
            line.set_zorder(2 + (name == OURS))
            legend[name] = line
        axes.set_yscale("log")
        axes.set_title(primitive, fontsize=8)
        axes.locator_params("x", integer=True, nbins=4)
        axes.xaxis.set_major_formatter("$2^{{{x:.0f}}}$")
        axes.tick_params(labelsize=8, which="both")
        axes.grid(alpha=0.3)
    figure.supylabel("billions of elements a second (higher is faster)", fontsize=9)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=6, fontsize=9)
    return figure


def _leads_in_order(results: list[Result], suite: str) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for kind, peers in ("int32", "CUB or FlashInfer"), ("int64", "PyTorch"):
        found = sorted(lead for case, lead in leads(results, suite).items() if case.endswith(kind))
        axes.plot(found, ".", markersize=3, label=f"{kind} indices, beside {peers}")
    axes.axhline(1, color="black", lw=0.8)
    axes.set(yscale="log", xlabel="shapes, from our worst", ylabel="peer's time over ours")
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    return figure


def draw(folder: Path, device: str, results: list[Result]) -> None:
    def save(figure: Figure, name: str, title: str) -> None:
        figure.suptitle(f"{title} on {device}", fontsize=10)
        figure.savefig(folder / f"{name}.png", dpi=90)

    for suite in suites_in(results):
        cases = by_case(results, suite)
        if suite == "sizes":
            for kind, name in ("replayed", "sizes"), ("whole call", "sizes_whole"):
                if own := [r for r in results if r.suite == suite and r.case.endswith(kind)]:
                    save(_speed_over_size(own), name, f"Speed over size ({kind})")
        elif any(case.endswith(("int32", "int64")) for case in cases) and suite in SWEEPS:
            save(_leads_in_order(results, suite), suite, suite)
        else:
            save(_times_by_case(results, suite), suite, suite)
