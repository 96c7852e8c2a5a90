"""One HTML page, needing nothing else, of what each step of a plan does to a module."""

import base64
import difflib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.plans import action_of
from xla_ml.env.environment import XlaEnv
from xla_ml.env.plots import costs_by_step
from xla_ml.errors import CompilerError

# Each observation's title, and what to multiply it by.
_COSTS = {
    "instruction_count": ("instructions", 1),
    "size": ("instructions once lowered", 1),
    "temporary_bytes": ("temporaries (KiB)", 1 / 1024),
    "runtime": ("run time (µs)", 1e6),
}
# Matching lines takes time in proportion to their square.
_MOST_DIFFED_LINES = 5000
_SVG_URL = "data:image/svg+xml;base64,"

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2em auto; max-width: 80em; padding: 0 1em }
h1, code { overflow-wrap: anywhere }
.wide { overflow-x: auto }
table { border-collapse: collapse }
th, td { border-bottom: 1px solid #ddd; padding: .3em .8em; text-align: right }
th:nth-child(2), td:nth-child(2) { text-align: left }
img { max-width: 100% }
pre { background: #f6f8fa; font-size: 12px; max-height: 35em; overflow: auto; padding: .8em }
summary { cursor: pointer }
.sides { display: grid; gap: 1em; grid-template-columns: repeat(2, minmax(0, 1fr)) }
ins, .better { color: #116329; text-decoration: none }
del, .worse { color: #a40e26; text-decoration: none }
"""


@dataclass(frozen=True)
class _Step:
    title: str
    description: str
    hlo: str
    lowered_hlo: str
    costs: dict[str, float]


def report(env: XlaEnv, plan: Plan, name: str, measures: bool = True) -> str:
    """A cost that the module lacks, such as the time of one that cannot run here, is left out."""
    env.reset()
    notes: dict[str, str] = {} if measures else {"runtime": "it was not asked for"}
    steps = [_observed(env, "stock XLA", "", notes)]
    # The decisions at one kind of site are one step, or a page could have hundreds.
    for action, group in itertools.groupby(plan, action_of):
        decisions = list(group)
        for part in [decisions] if all("@" in d for d in decisions) else [[d] for d in decisions]:
            if error := env.multistep(part, force=True)[-1].get("error"):
                raise CompilerError(error)
            sites = ",".join(filter(None, (d.partition("@")[2] for d in part)))
            title = f"{action}@{sites}" if sites else action
            steps.append(_observed(env, title, env.action_descriptions[action], notes))
    shown = [cost for cost in _COSTS if cost not in notes]
    plots = costs_by_step({_COSTS[c][0]: [step.costs[c] for step in steps] for c in shown})
    images = "".join(
        f'<img alt="{title} by step" src="{_SVG_URL}{base64.b64encode(svg).decode()}">'
        for title, svg in plots.items()
    )
    omissions = "".join(
        f"<p>Left out {_COSTS[cost][0]}: {escape(why)}</p>" for cost, why in notes.items()
    )
    sections = "".join(_section(i + 1, *pair) for i, pair in enumerate(itertools.pairwise(steps)))
    empty = f"<p>The plan is empty, so this is stock XLA.</p><pre>{escape(steps[0].hlo)}</pre>"
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(name)}</title><style>{_STYLE}</style></head><body>
<h1>{escape(name)}</h1>
<p>{escape(env.xla_version)}, on {env.threads} threads.</p>
<p><code>{escape(env.commandline("hlo"))}</code></p>
{_table(steps, shown)}{omissions}<p>{images}</p>{sections or empty}
</body></html>
"""


def _observed(env: XlaEnv, title: str, description: str, notes: dict[str, str]) -> _Step:
    costs = {}
    for cost, (_, factor) in _COSTS.items():
        if cost not in notes:
            try:
                costs[cost] = factor * float(env.observe(cost))
            except CompilerError as error:
                notes[cost] = f"after {title}, {error}"
    lowered = "" if "size" in notes else env.observe("lowered_hlo")
    return _Step(title, description, env.observe("hlo"), lowered, costs)


def _table(steps: Sequence[_Step], costs: Sequence[str]) -> str:
    def cell(before: float, after: float) -> str:
        value = f"{after:,.0f}" if after >= 100 or after.is_integer() else f"{after:.3g}"
        if not before or before == after:
            return f"<td>{value}</td>"
        kind = "better" if after < before else "worse"
        return f'<td>{value} <span class="{kind}">({after / before - 1:+.1%})</span></td>'

    head = "".join(
        f"<th>{title}</th>" for title in ("step", "action", *(_COSTS[c][0] for c in costs))
    )
    rows = []
    for number, (before, step) in enumerate(itertools.pairwise([steps[0], *steps])):
        title = escape(step.title)
        link = f'<a href="#step-{number}">{title}</a>' if number else title
        cells = "".join(cell(before.costs[cost], step.costs[cost]) for cost in costs)
        rows.append(f"<tr><td>{number}</td><td>{link}</td>{cells}</tr>")
    return f'<div class="wide"><table><tr>{head}</tr>{"".join(rows)}</table></div>'


def _section(number: int, before: _Step, after: _Step) -> str:
    # A setting shows only in what XLA's own passes then do.
    rewrites = before.hlo != after.hlo
    old, new = (step.hlo if rewrites else step.lowered_hlo for step in (before, after))
    stage = "HLO" if rewrites else "lowered HLO"
    sides = "".join(f"<pre>{escape(text)}</pre>" for text in (old, new))
    changes = (
        f"<details><summary>The changes to the {stage}</summary><pre>{_diff(old, new)}</pre>"
        f"</details><details><summary>The {stage} before and after</summary>"
        f'<div class="sides">{sides}</div></details>'
    )
    return (
        f'<section id="step-{number}"><h2>{number}. {escape(after.title)}</h2>'
        f"<p>{escape(after.description)}</p>"
        f"{changes if old != new else '<p>It changes no HLO.</p>'}</section>"
    )


def _diff(old: str, new: str) -> str:
    sides = old.splitlines(), new.splitlines()
    if max(map(len, sides)) > _MOST_DIFFED_LINES:
        return "The module is too long to compare line by line."
    lines = []
    for line in itertools.islice(difflib.unified_diff(*sides, lineterm=""), 2, None):
        tag = {"+": "ins", "-": "del"}.get(line[0], "span")
        lines.append(f"<{tag}>{escape(line)}</{tag}>")
    return "\n".join(lines)
