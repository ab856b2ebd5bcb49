"""The kinds of access that can race. Each interpreter has a shadow memory of its own."""

from enum import StrEnum


class Kind(StrEnum):
    READ = "reads"
    WRITE = "writes"
    UPDATE = "atomically updates"
    PEEK = "atomically reads"
