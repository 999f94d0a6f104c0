"""Decoding a stream, and looking ahead in it."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from mulligan.files import unicode_encoding

PADDING = " \t\n\f\ufeff\0\x1a\x1e"
"""What may stand between records: marks of joined files, a crash's zeros, JSON-seq's separator."""

_TOKEN = re.compile(f"[^,{PADDING}]")
_LONGEST_INDENT = 200
_BYTES_WEIGHED = 4 * 2**20


def decoded(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Text with `\\n` for every line end. Bytes that are not UTF-8 become lone surrogates."""
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    for chunk in chunks:
        if text := decoder.decode(chunk):
            yield text
    if text := decoder.decode(b"", final=True):
        yield text


class TableText:
    """A table's text, which unlike JSON's may be in Windows-1252."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        head = next(chunks, b"")
        self._chunks = chain([head], chunks)
        self.encoding = unicode_encoding(head)
        """Final once the text has been read."""

    def __iter__(self) -> Iterator[str]:
        if self.encoding != "utf-8":
            return decoded(self._chunks, self.encoding)
        return decoded(self._as_utf8(), "utf-8")

    def _as_utf8(self) -> Iterator[bytes]:
        """ASCII reads alike in both, so the detector starts where that ends, however late."""
        telling = b""
        for chunk in self._chunks:
            if chunk.isascii() and not telling:
                yield chunk
            elif len(telling := telling + chunk) >= _BYTES_WEIGHED:
                break
        if telling:
            import chardet

            found = chardet.detect(
                telling, max_bytes=len(telling), include_encodings=["utf-8", "cp1252"]
            )
            self.encoding = codecs.lookup(found["encoding"] or "utf-8").name
        for chunk in chain([telling], self._chunks):
            yield chunk if self.encoding == "utf-8" else chunk.decode("cp1252", "replace").encode()


class Window:
    """A position in a stream of text. What lies behind it is forgotten."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._waiting: deque[str] = deque()
        self._text = ""
        self._at = 0
        self.line = 1
        self.indent: int | None = 0
        """The column, while only padding precedes the position on its line."""

    def ahead(self, size: int) -> str:
        """The next `size` characters; fewer only at the end."""
        parts = [self._text[self._at : self._at + size]]
        size -= len(parts[0])
        if size:
            for chunk in self._later():
                parts.append(chunk[:size])
                if (size := size - len(chunk)) <= 0:
                    break
        return "".join(parts)

    def line_length(self, limit: int) -> int | None:
        """How much is left of the line, unless that is over `limit`."""
        if (end := self._text.find("\n", self._at)) >= 0:
            length = end - self._at
        else:
            length = len(self._text) - self._at
            for chunk in self._later():
                end = chunk.find("\n")
                length += len(chunk) if end < 0 else end
                if end >= 0 or length > limit:
                    break
        return length if length <= limit else None

    def advance(self, size: int) -> None:
        while size > (held := len(self._text) - self._at):
            size -= held
            if not self._next_chunk():
                return
        self._move(self._at + size)

    def peek(self) -> str:
        """Move past padding and commas, and give the next character; none at the end."""
        return self.seek(_TOKEN)

    def seek(self, character: re.Pattern[str]) -> str:
        """Move to the next match, and give it; none at the end."""
        while not (found := character.search(self._text, self._at)):
            if not self._next_chunk():
                return ""
            if character is _TOKEN and self._text.isspace():  # Far quicker than the pattern.
                self._move(len(self._text))
        self._move(found.start())
        return found.group()

    def skip_line(self) -> bool:
        """Move to the start of the next line. False at the end."""
        while (end := self._text.find("\n", self._at)) < 0:
            if not self._next_chunk():
                return False
        self._move(end + 1)
        return True

    def _later(self) -> Iterator[str]:
        yield from self._waiting
        for chunk in self._chunks:
            self._waiting.append(chunk)
            yield chunk

    def _next_chunk(self) -> bool:
        self._move(len(self._text))
        self._text = self._waiting.popleft() if self._waiting else next(self._chunks, "")
        self._at = 0
        return bool(self._text)

    def _move(self, to: int) -> None:
        start, self._at = self._at, to
        if (newline := self._text.rfind("\n", start, to)) >= 0:
            self.line += self._text.count("\n", start, to)
            start, self.indent = newline + 1, 0
        if self.indent is not None and to > start:
            blank = to - start <= _LONGEST_INDENT and not self._text[start:to].strip(PADDING)
            self.indent = self.indent + to - start if blank else None
