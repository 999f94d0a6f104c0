"""The search that a reader is in, carried in the address from page to page."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from fastapi import Depends

from mulligan.store.search.queries import Query
from mulligan.web.rendering import url


@dataclass(frozen=True)
class SearchForm:
    q: str = ""
    mode: str = ""
    model: str = ""
    version: str = ""
    outcome: Literal["passed", "failed", "unknown", ""] = ""
    marked: Literal["yes", "no", ""] = ""

    @property
    def is_narrowed(self) -> bool:
        return self != SearchForm()

    @property
    def query(self) -> Query:
        return Query(
            text=self.q,
            mode=self.mode or None,
            model=self.model or None,
            version=self.version or None,
            outcome=self.outcome or None,
            marked=self.marked == "yes" if self.marked else None,
        )

    def url(self, path: str, anchor: str = "", **more: object) -> str:
        return url(path, anchor, **(more | asdict(self)))


InSearch = Annotated[SearchForm, Depends()]
