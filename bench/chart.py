"""A group's results as an SVG bar chart. It has its own background, so that it reads on a light or a dark page."""

import math
from html import escape
from typing import Iterator, Sequence

from .measure import Result, Spread, mean_cost
from .record import machine
from .tables import number

STYLES = {  # the label and the colour of each runner
    "native": ("no sandbox", "#57606a"),
    "bubblewrap": ("bubblewrap", "#afb8c1"),
    "agentsentry": ("agentsentry", "#0757ba"),
    "no-fast-path": ("agentsentry --no-fast-path", "#4a94e8"),
    "ptrace": ("agentsentry --platform ptrace", "#8fc1f7"),
    "gvisor": ("gVisor (systrap)", "#e08a2e"),
}
INK, FAINT_INK, RULE = "#1f2328", "#656d76", "#e4e8ec"
WIDTH, MARGIN, LEFT, RIGHT, TOP, BOTTOM = 820, 24, 190, 750, 122, 40
BAR, GAP, LETTER = 11, 14, 6.6


def text(x: float, y: float, words: str, size: int = 12, colour: str = INK, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{colour}" {more}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def legend(runners: Sequence[str]) -> Iterator[str]:
    x: float = MARGIN
    for label, colour in map(STYLES.__getitem__, runners):
        yield box(x, 70, 12, 12, colour) + text(x + 18, 80, label)
        x += 40 + LETTER * len(label)


def grid(most: float, bottom: float) -> Iterator[str]:
    step = next((step for step in (1, 2, 5, 10, 20) if most / step <= 10), math.ceil(most / 10))
    for times in {1, *range(step, int(most) + 1, step)}:
        x = LEFT + (RIGHT - LEFT) * times / most
        yield box(x - 0.5, TOP - 8, 1, bottom - TOP + 8, FAINT_INK if times == 1 else RULE)
        yield text(x, TOP - 14, f"{times}×", 11, FAINT_INK, 'text-anchor="middle"')


def bars(title: str, costs: dict[str, Spread], top: float, most: float, weight: str) -> Iterator[str]:
    scale = (RIGHT - LEFT) / most
    yield text(LEFT - 12, top + BAR * len(costs) / 2 + 4, title.replace("`", ""), 13,
               more=f'text-anchor="end" font-weight="{weight}"')
    for at, (runner, cost) in enumerate(costs.items()):
        y, end = top + at * BAR, LEFT + cost.high * scale
        yield box(LEFT, y, cost.median * scale, BAR - 1, STYLES[runner][1])
        yield box(LEFT + cost.low * scale, y + BAR / 2 - 1, end - LEFT - cost.low * scale, 1, INK)
        ours = runner == "agentsentry"
        yield text(end + 5, y + BAR - 2, f"{number(cost.median)}×", 10, STYLES[runner][1] if ours else FAINT_INK,
                   'font-weight="bold"' if ours else "")


def chart(title: str, results: Sequence[Result]) -> str:
    """Each runner's cost as times the first's, with the geometric mean on top. It takes two runners or more."""
    base, *runners = results[0].samples
    rows = [("Geometric mean", {runner: Spread.of([mean_cost(results, runner)]) for runner in runners}),
            *((result.job.title, {runner: result.cost(runner) for runner in runners}) for result in results)]
    most = max(1, *(cost.high for _, costs in rows for cost in costs.values()))
    pitch = BAR * len(runners) + GAP
    bottom = TOP + pitch * len(rows) - GAP / 2
    height = round(bottom + BOTTOM)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'role="img" font-family="Helvetica, Arial, sans-serif">',
        f"<title>{escape(title)}</title>",
        box(0, 0, WIDTH, height, "#ffffff"),
        box(MARGIN, TOP - GAP / 2, WIDTH - 2 * MARGIN, pitch - 1, "#f3f6f9"),
        text(MARGIN, 34, title, 18, more='font-weight="bold"'),
        text(MARGIN, 54, f"Time as a multiple of the time with {STYLES[base][0]}. Shorter is better.", 13, FAINT_INK),
        *legend(runners),
        *grid(most, bottom),
        *(part for at, (name, costs) in enumerate(rows)
          for part in bars(name, costs, TOP + at * pitch, most, "normal" if at else "bold")),
        text(MARGIN, height - 14, f"Bars are medians, and thin lines quartiles. {machine()}.", 11, FAINT_INK),
        "</svg>\n",
    ]
    return "\n".join(parts)
