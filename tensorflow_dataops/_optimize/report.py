"""The text of `explain`: what was done with each step, and why."""

import textwrap
from collections.abc import Mapping

from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize.program import Effect, Node, Program

_FAMILIAR_NAMES = {
    "EagerPyFunc": "tf.py_function",
    "PyFunc": "tf.numpy_function",
    "PyFuncStateless": "tf.numpy_function",
    "If": "tf.cond",
    "StatelessIf": "tf.cond",
    "While": "tf.while_loop",
    "StatelessWhile": "tf.while_loop",
    "PrintV2": "tf.print",
}


class Report:
    def __init__(self) -> None:
        self._notes: dict[Step, tuple[bool, str]] = {}

    @property
    def changes(self) -> int:
        return sum(changed for changed, _ in self._notes.values())

    def changed(self, step: Step, text: str) -> None:
        self._notes[step] = (True, text)

    def left(self, step: Step, text: str) -> None:
        self._notes[step] = (False, text)

    def __str__(self) -> str:
        lines = [f"optimize changes {self.changes} of {len(self._notes)} steps."]
        for number, (step, (changed, text)) in enumerate(self._notes.items(), 1):
            line = f"{number}. {step.name}: {'changed' if changed else 'left alone'}. {text}"
            lines.append(textwrap.fill(line, 100, subsequent_indent="   ", break_on_hyphens=False))
        return "\n".join(lines)


def _name(node: Node) -> str:
    return _FAMILIAR_NAMES.get(node.type, node.type)


def _describe(node: Node, reason: str) -> str:
    if "PyFunc" in node.type:
        return f"{_name(node)} calls Python. TensorFlow ops in its place could be batched."
    if node.effect == Effect.RANDOM:
        return f"{_name(node)} draws random numbers for each record."
    if node.effect == Effect.STATE and "Random" in node.type:
        return f"{_name(node)} draws seeded random numbers, whose order must be kept."
    if node.effect == Effect.STATE:
        return f"{_name(node)} is stateful, so the order of its calls must be kept."
    return f"{_name(node)} {reason or 'has no form for batches'}."


def describe_obstacles(obstacles: Mapping[Node, str]) -> str:
    return " ".join(dict.fromkeys(_describe(*pair) for pair in obstacles.items()))


def describe_state(program: Program) -> str:
    return describe_obstacles({node: "" for node in program.nodes if node.effect == Effect.STATE})
