"""Copies one model call's bodies as the host reads them. The recorder itself reads nothing."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from typing import Any

from mulligan.ingest.recorder.trimming import request_body, response_body
from mulligan.ingest.recorder.writer import Journal, stamp, writer


def copy_exchange(journal: Journal, parent: str | None, response: Any) -> None:
    """`response` is the HTTP library's, and may or may not have been read yet."""
    exchange = _Exchange(journal, parent, response.request.content)
    if response.is_closed:
        exchange.received.append(response.content)
        exchange.save()
    else:
        exchange.follow(response)


class _Exchange:
    """A line is written when the body ends or is given up. A later one with its id replaces it."""

    def __init__(self, journal: Journal, parent: str | None, request: bytes) -> None:
        self.received: list[bytes] = []
        self._saved = -1
        self._writer = writer()
        self._journal = journal
        self._head = stamp("model", parent)
        self._request = request

    def follow(self, response: Any) -> None:
        """Every way to the decoded body goes through `iter_bytes` or `aiter_bytes`."""
        iter_bytes, aiter_bytes = response.iter_bytes, response.aiter_bytes
        close, aclose = response.close, response.aclose

        def closing() -> None:
            self.save()
            close()

        async def aclosing() -> None:
            self.save()
            await aclose()

        def first_reading(read: Callable[..., Any], copy: Callable[..., Any]) -> Any:
            def reading(*args: Any, **kwargs: Any) -> Any:
                chunks = read(*args, **kwargs)
                return chunks if response.is_stream_consumed else copy(chunks, self)

            return reading

        response.iter_bytes = first_reading(iter_bytes, _copied)
        response.aiter_bytes = first_reading(aiter_bytes, _AsyncCopy)
        response.close, response.aclose = closing, aclosing
        self._writer.unfinished[self._head["id"]] = self
        self._writer.start()

    def save(self) -> None:
        if len(self.received) == self._saved or self._writer is not writer():  # Or forked since.
            return
        received, request = list(self.received), self._request
        self._saved = len(received)
        with self._journal.guard("a model call could not be recorded"):
            self._journal.write(
                self._head,
                lambda: {
                    "request": request_body(request),
                    "response": response_body(b"".join(received)),
                },
                len(request) + sum(map(len, received)),
            )

    def __del__(self) -> None:
        self.save()


def _copied(chunks: Generator[bytes, None, None], exchange: _Exchange) -> Iterator[bytes]:
    try:
        for chunk in chunks:
            exchange.received.append(chunk)
            yield chunk
    finally:
        chunks.close()
        exchange.save()


class _AsyncCopy(AsyncGenerator[bytes, None]):
    """Not a generator function: the event loop would finalise it and `chunks` at the same time."""

    def __init__(self, chunks: AsyncGenerator[bytes, None], exchange: _Exchange) -> None:
        self._chunks = chunks
        self._exchange = exchange

    async def asend(self, value: None) -> bytes:
        try:
            chunk = await self._chunks.asend(value)
        except BaseException:
            self._exchange.save()
            raise
        self._exchange.received.append(chunk)
        return chunk

    async def athrow(self, *error: Any) -> bytes:
        self._exchange.save()
        return await self._chunks.athrow(*error)

    async def aclose(self) -> None:
        self._exchange.save()
        await self._chunks.aclose()
