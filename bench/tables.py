"""Results as Markdown."""

from typing import Iterable, Sequence

from .conditions import CONDITIONS
from .jobs import Group, Unit
from .measure import Result, Spread, cpu_cost, mean_cost
from .study import Study

SCALES = {
    Unit.SECONDS: ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    Unit.BYTES: ((1e6, "MB"), (1e3, "kB")),
    Unit.BYTES_A_SECOND: ((1e9, "GB/s"), (1e6, "MB/s")),
    Unit.REQUESTS_A_SECOND: ((1, "a second"),),
}


def number(value: float) -> str:
    """Three figures, or all those before the point."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def quantity(value: float, unit: Unit) -> str:
    scale, name = next((entry for entry in SCALES[unit] if value >= entry[0]), SCALES[unit][-1])
    return f"{number(value / scale)} {name}"


def ratio(spread: Spread) -> str:
    quartiles = f" ({number(spread.low)}–{number(spread.high)})" if spread.low < spread.high else ""
    return f"{number(spread.median)}×{quartiles}"


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(title: str, columns: Sequence[str]) -> str:
    return f"### {title}\n\n{row(['Job', *columns])}\n|---|{'--:|' * len(columns)}"


def job_row(result: Result) -> str:
    def figure(runner: str) -> str:
        return quantity(result.median(runner), result.job.unit)

    if result.is_growth:
        return row([f"{result.job.title}: {result.sizes[0]:,} and {result.sizes[-1]:,}",
                    *(f"{figure(runner)}, {ratio(result.growth(runner))}" for runner in result.samples)])
    base, *others = result.samples
    return row([result.job.title, figure(base), *(ratio(result.cost(runner)) for runner in others)])


def mean_row(results: Sequence[Result]) -> str:
    _, *others = results[0].samples
    return row(["**Geometric mean**", "", *(f"**{number(mean_cost(results, runner))}×**" for runner in others)])


def study_row(study: Study) -> str:
    runner, base = study.runner, next(iter(study.quiet.samples))
    return row([study.quiet.job.title, ratio(study.quiet.cost(runner)),
                quantity(study.quiet.mean_cpu(base), Unit.SECONDS), f"{number(cpu_cost([study.quiet], runner))}×",
                *(ratio(result.cost(runner)) for result in study.conditions.values()),
                f"{study.counts.traps:,}", f"{study.counts.gofer_requests:,}"])


def study_table(group: Group, studies: Sequence[Study]) -> str:
    runner, base = studies[0].runner, next(iter(studies[0].quiet.samples))
    columns = ["Time", f"CPU time, {base}", "CPU time", *(condition.title for condition in CONDITIONS), "Traps",
               "Gofer requests"]
    lines = [heading(f"{group.title}: {runner} against {base}", columns), *map(study_row, studies)]
    if group.has_mean and len(studies) > 1:
        quiet = [study.quiet for study in studies]
        harder = ([study.conditions[condition.name] for study in studies] for condition in CONDITIONS)
        time, *others = (f"**{number(mean_cost(results, runner))}×**" for results in (quiet, *harder))
        lines.append(row(["**Geometric mean; total for CPU time**", time, "", f"**{number(cpu_cost(quiet, runner))}×**",
                          *others, "", ""]))
    return "\n".join(lines)
