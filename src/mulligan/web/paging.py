"""A long list, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int
    last: int


def last_page(total: int, size: int) -> int:
    return max(1, -(-total // size))


def paged(items: Sequence[T], number: int, size: int) -> Paged[T]:
    """The page of that number, or else the nearest that there is."""
    last = last_page(len(items), size)
    number = min(max(number, 1), last)
    return Paged(items[(number - 1) * size : number * size], number, last)
