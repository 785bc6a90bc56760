"""A folder of results: writing it, reading it back, and comparing two."""

import csv
import json
import statistics
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

FORMAT = 1
OURS = "sycl_algos"
SWEEPS = "sizes", "top_k_sweep"  # all their other contenders are peers


@dataclass(frozen=True)
class Result:
    """One line of results.csv. The times are microseconds a call."""

    suite: str
    case: str
    contender: str
    median_us: float
    lower_quartile_us: float
    upper_quartile_us: float
    runs: int


class BadFolder(Exception):
    pass


def save(folder: Path, system: dict[str, Any], results: list[Result]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "system.json").write_text(json.dumps({"format": FORMAT, **system}, indent=2) + "\n")
    with open(folder / "results.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Result))
        writer.writerows(map(astuple, results))


def load(folder: Path) -> tuple[dict[str, Any], list[Result]]:
    where = folder / "system.json"
    try:
        system = json.loads(where.read_bytes())
        if system["format"] != FORMAT:
            raise BadFolder(f"{where} has format {system['format']}; this release reads {FORMAT}")
        where = folder / "results.csv"
        with open(where, newline="", encoding="utf-8-sig") as file:
            header, *lines = (line for line in csv.reader(file) if any(line))
        if header != [field.name for field in fields(Result)]:
            raise BadFolder(f"{where} starts with {header}, which `python -m bench` did not write")
        return system, [
            Result(suite, case, contender, float(median), float(lower), float(upper), int(runs))
            for suite, case, contender, median, lower, upper, runs in lines
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadFolder(f"cannot read {where}: {error}") from error


def by_case(results: list[Result], suite: str) -> dict[str, list[Result]]:
    cases: dict[str, list[Result]] = {}
    for result in results:
        if result.suite == suite:
            cases.setdefault(result.case, []).append(result)
    return cases


def suites_in(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(result.suite for result in results))


def microseconds(time: float) -> str:
    return f"{time:.1f}" if time < 20 else f"{time:,.0f}"


def leads(results: list[Result], suite: str) -> dict[str, float]:
    """For each case of a sweep that has a peer, the fastest one's time over ours."""
    return {
        case: min(each.median_us for each in peers) / ours.median_us
        for case, (ours, *peers) in by_case(results, suite).items()
        if peers
    }


def _verdicts(results: list[Result], suite: str) -> list[str]:
    """One for the cases that end in the same words, such as "replayed"."""
    kinds: dict[str, list[float]] = {}
    for case, lead in leads(results, suite).items():
        kinds.setdefault(case.rpartition(", ")[2], []).append(lead)
    return [
        f"- {kind}: the fastest peer takes {statistics.geometric_mean(found):.2f} times our time, "
        f"as a geometric mean. We take over 10% longer in {sum(1.1 * x < 1 for x in found)} of "
        f"{len(found)} cases."
        for kind, found in kinds.items()
    ]


def summary(system: dict[str, Any], results: list[Result]) -> str:
    lines = [
        f"# {system['device']}",
        "",
        "Median microseconds a call, ± half the interquartile range. In brackets: that time over",
        "the time of sycl_algos, so above 1 we are faster.",
    ]
    for suite in suites_in(results):
        lines += ["", f"## {suite}", ""]
        if suite in SWEEPS:
            lines += [*_verdicts(results, suite), ""]
        lines += ["| case | sycl_algos | beside it |", "|---|---:|---|"]
        for case, (ours, *others) in by_case(results, suite).items():
            spread = (ours.upper_quartile_us - ours.lower_quartile_us) / 2
            beside = (
                f"{o.contender} {microseconds(o.median_us)} ({o.median_us / ours.median_us:.2f})"
                for o in others
            )
            lines.append(
                f"| {case} | {microseconds(ours.median_us)} ± {spread:,.0f} | {'; '.join(beside)} |"
            )
    return "\n".join(lines) + "\n"


def compare(first: Path, second: Path) -> str:
    runs = [load(first), load(second)]
    a, b = ({(r.suite, r.case, r.contender): r for r in results} for _, results in runs)
    lines = [
        f"{label}: {system.get('device')}, commit {system.get('commit')}"
        for label, (system, _) in zip("AB", runs, strict=True)
    ]
    lines += [
        "",
        "| suite | case | contender | A µs | B µs | change |",
        "|---|---|---|---:|---:|---|",
    ]
    for key in a | b:
        times = [f"{side[key].median_us:,.1f}" if key in side else "" for side in (a, b)]
        if key in a and key in b:
            x, y = a[key], b[key]
            overlap = (
                x.lower_quartile_us <= y.upper_quartile_us
                and y.lower_quartile_us <= x.upper_quartile_us
            )
            change = f"{y.median_us / x.median_us - 1:+.1%}" + " (within the spread)" * overlap
        else:
            change = f"only in {'A' if key in a else 'B'}"
        lines.append(f"| {' | '.join([*key, *times, change])} |")
    return "\n".join(lines) + "\n"
