"""What was done with each step, and why. The rewriter notes it, and explanation.py prints it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize import costs
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.program import Effect, Node, Program, Unsupported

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


@dataclass(frozen=True)
class Note:
    text: str = ""
    is_changed: bool = False
    # Of a map that is batched: the ops that are, and those that still run for each record.
    batched: Sequence[Node] = ()
    rest: Sequence[Node] = ()


class Report:
    def __init__(self) -> None:
        self.notes: dict[Step, Note] = {}

    @property
    def changes(self) -> int:
        return sum(note.is_changed for note in self.notes.values())

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Forgets what was noted if the rewrite turns out to be Unsupported."""
        before = dict(self.notes)
        try:
            yield
        except Unsupported:
            self.notes = before
            raise

    def changed(self, step: Step, text: str, inside: "Report | None" = None) -> None:
        """`inside` is the report on the function of `step`."""
        rest = [node for note in inside.notes.values() for node in note.rest] if inside else []
        self.notes[step] = Note(text.strip(), True, rest=rest)

    def left(self, step: Step, text: str) -> None:
        self.notes[step] = Note(sentence(text))

    def batched(
        self, step: Step, own: Program, whole: BatchedProgram, unit: str, start: str
    ) -> None:
        """Notes how much of `own`, the function of `step`, is in the batched part of `whole`."""
        ops = {node.op for node in own.nodes}
        batched, rest = ([n for n in nodes if n.op in ops] for nodes in (whole.batched, whole.rest))
        obstacles = describe_obstacles(
            {n: why for n, why in whole.obstacles.items() if n.op in ops}
        )
        parser = ", with our parser" * any(node.op in ops for node in whole.parsers)
        if rest and not obstacles:
            text = "It is merged with the map before it, and runs for each record as that does."
        elif costs.share(batched, rest) < 0.5:
            text = f"Most of its work is still done for each record: {obstacles}"
            text += f" Only what comes before that is done for many at once{parser}." * bool(
                batched
            )
        elif rest:
            text = f"Most of it runs on {unit}{parser}. These ops, and what follows from them, "
            text += f"run for each record: {obstacles}"
        else:
            text = f"It runs on {unit}{parser}."
        self.notes[step] = Note(start + text, True, batched, rest)

    def summary(self) -> str:
        """The changes, as part of a note on the step whose function this report is on."""
        changed = ((step, note) for step, note in self.notes.items() if note.is_changed)
        return "".join(f"Its {step.name}: {note.text} " for step, note in changed)


def sentence(text: str) -> str:
    return text if not text or text.endswith(".") else f"{text[:1].upper()}{text[1:]}."


def is_heavy(node: Node) -> bool:
    """Batches save the calls of ops, which are little of the time of one such as a decoder."""
    return costs.microseconds(node) >= 100


def name_of(node: Node) -> str:
    return _FAMILIAR_NAMES.get(node.type, node.type)


def _describe(node: Node, reason: str) -> str:
    if "PyFunc" in node.type:
        return f"{name_of(node)} calls Python. TensorFlow ops in its place could be batched."
    if node.effect == Effect.RANDOM:
        return f"{name_of(node)} draws random numbers for each record."
    if node.effect == Effect.STATE and "Random" in node.type:
        return f"{name_of(node)} draws seeded random numbers, whose order must be kept."
    if node.effect == Effect.STATE:
        return f"{name_of(node)} is stateful, so the order of its calls must be kept."
    return f"{name_of(node)} {reason or 'has no form for batches'}."


def describe_obstacles(obstacles: Mapping[Node, str]) -> str:
    return " ".join(dict.fromkeys(_describe(*pair) for pair in obstacles.items()))


def describe_state(program: Program) -> str:
    return describe_obstacles({node: "" for node in program.nodes if node.effect == Effect.STATE})
