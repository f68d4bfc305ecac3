"""tf.data pipelines of the kinds that public training programs have, on made-up data."""

from benchmarks.pipelines import images, signals, tables, text

PROGRAMS = [*text.PROGRAMS, *tables.PROGRAMS, *images.PROGRAMS, *signals.PROGRAMS]
