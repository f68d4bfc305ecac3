"""The text of `explain`. It opens with an estimate, from the kinds and sizes of the ops."""

import re
import textwrap
from dataclasses import dataclass

from tensorflow_dataops._optimize import load_advice
from tensorflow_dataops._optimize.graph import Graph
from tensorflow_dataops._optimize.nested import Nested
from tensorflow_dataops._optimize.report import Note, Report, is_heavy, name_of
from tensorflow_dataops._optimize.steps import known
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize.costs import microseconds
from tensorflow_dataops._vectorize.program import Node, Program, Unsupported

# Microseconds for each element that a step yields, and for each call of a function.
_ELEMENT, _CALL = 1.0, 5.0
_TYPICAL_ROWS = 100
_WIDTH = 100
_FLAT_MAPS = ("interleave", "flat_map")
_BATCHES = ("batch", "padded_batch", "group_by_window")


@dataclass(frozen=True)
class _Cost:
    """Microseconds for each record that is read, before and after `optimize`."""

    step: Step
    programs: list[Program]
    per_batch: bool
    before: float
    after: float

    @property
    def nodes(self) -> list[Node]:
        return [n for program in self.programs for n in program.nodes if not n.is_constant]


def _programs(step: Step) -> list[Program]:
    """The functions that `step` calls for each element."""
    try:
        if step.kind in _FLAT_MAPS:
            return Nested.of(step).record_programs()
        return [Program.of(function) for function in step.functions[:1]]
    except Unsupported:
        return []


def _reads_files(step: Step) -> bool:
    try:
        return step.kind in _FLAT_MAPS and Nested.of(step).reads_files
    except Unsupported:
        return False


def _growth(step: Step) -> float:
    """How many elements `step` yields for each that it takes."""
    if step.kind in _BATCHES:
        size = None if step.kind == "group_by_window" else known(step, "batch_size")
        return 1 / int(size or _TYPICAL_ROWS)
    if step.kind == "unbatch":
        shapes = [spec.shape for spec in tf_private.flat_specs(step.inputs[0].element_spec)]
        return next((shape[0] for shape in shapes if shape.rank and shape[0]), _TYPICAL_ROWS)
    return _TYPICAL_ROWS if step.kind in _FLAT_MAPS else 1


def _costs(graph: Graph, report: Report) -> list[_Cost]:
    readers = list(filter(_reads_files, graph.in_order()))
    of_names = {step for reader in readers for step in list(graph.upstream(reader))[1:]}
    yielded: dict[Step, float] = {}
    found = []
    for step in graph.in_order():
        taken = max((yielded[source] for source in graph.inputs(step)), default=1)
        yielded[step] = 1 if step in readers else taken * _growth(step)
        calls = 0 if step in of_names else yielded[step] if step.kind in _FLAT_MAPS else taken
        programs, note = _programs(step), report.notes.get(step, Note())
        ops = sum(microseconds(node) for program in programs for node in program.nodes)
        before = calls * (_ELEMENT * (1 + (step in readers)) + _CALL * len(programs) + ops)
        heavy = map(microseconds, filter(is_heavy, note.batched))
        left = calls * (sum(map(microseconds, note.rest)) + sum(heavy))
        after = min(before, left) if note.is_changed else before
        found.append(_Cost(step, programs, calls < 1, before, after))
    return found


def _where(cost: _Cost, title: str, total: float) -> str:
    share = min(max(round(cost.before / total, 1), 0.1), 0.9)
    text = f"By estimate, {share:.0%}{' or more' * (share == 0.9)} of the time goes into {title}"
    unit = "batch" if cost.per_batch else "record"
    if not (nodes := cost.nodes):
        return f"{text}, which is called once per {unit}."
    costliest = name_of(max(nodes, key=microseconds))
    if len(nodes) == 1:
        return f"{text}, which runs {costliest} per {unit}."
    return f"{text}, which runs {len(nodes)} ops per {unit}, above all {costliest}."


def _best_change(
    graph: Graph, report: Report, costs: list[_Cost], titles: dict[Step, str]
) -> list[str]:
    saved, left = sum(cost.before - cost.after for cost in costs), max(costs, key=lambda c: c.after)
    note = report.notes.get(left.step, Note())
    call = load_advice.load_call(graph, [p for c in costs if not c.per_batch for p in c.programs])
    of_images = (
        "read the images with dataops.load, which decodes only what it needs and writes it "
        "straight into the batch. Its pixels differ a little, and it has its own order and draws:"
    )
    if call and left.after > saved:
        return [f"Best change: {of_images}", call]
    if note.text and left.after > saved:
        return [
            f"Best change: rework {titles[left.step]}, on which optimize gains little. {note.text}"
        ]
    if not report.changes:
        return ["Best change: none that optimize could make."]
    text = "Best change: call optimize, which does that work for many records at once."
    return [f"{text} To gain more, {of_images}", call] if call else [text]


def _wrapped(line: str) -> str:
    """Breaks between sentences where it can."""
    if line.startswith(" "):  # Code.
        return line
    indent, lines = "   " * line[:1].isdigit(), [""]
    for sentence in re.split(r"(?<=[.:]) (?=[A-Z]|tf\.)", line):
        if lines[-1] and len(lines[-1]) + len(sentence) >= _WIDTH:
            lines.append(indent + sentence)
        else:
            lines[-1] += f" {sentence}" if lines[-1] else sentence
    wrapper = textwrap.TextWrapper(_WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, lines))


def explanation(graph: Graph, report: Report, measured: str) -> str:
    steps, costs = graph.in_order(), _costs(graph, report)
    titles = {step: f"step {number} ({step.name})" for number, step in enumerate(steps, 1)}
    slowest = max(costs, key=lambda cost: cost.before)
    lines = [
        _where(slowest, titles[slowest.step], sum(cost.before for cost in costs)),
        *_best_change(graph, report, costs, titles),
        *filter(None, [measured]),
        "",
        f"optimize changes {report.changes} of {len(steps)} steps.",
    ]
    quiet = []
    for number, step in enumerate(steps, 1):
        if (note := report.notes.get(step, Note())).text:
            verdict = "changed" if note.is_changed else "left alone"
            lines.append(f"{number}. {step.name}: {verdict}. {note.text}")
        else:
            quiet.append(f"{number}. {step.name}")
    lines += [f"These stay as they are: {', '.join(quiet)}."] * bool(quiet)
    return "\n".join(map(_wrapped, lines))
