"""Readers of tracing formats, which turn records into spans."""

from mulligan.ingest.reader import Reader

BUILT_IN: tuple[type[Reader], ...] = ()
