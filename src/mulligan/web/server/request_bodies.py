"""Reading a request's body, within a limit on its size."""

import zlib

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

MAX_BYTES = 64 * 1024 * 1024
"""Holds as sent, and again after decompression."""

_SLICE = 64 * 1024
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_BARE_DEFLATE = -zlib.MAX_WBITS


async def read_body(request: Request) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_BYTES:
        raise _too_large("The body")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                raise _too_large("The body")
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut off.") from None
    return bytes(body)


def decompress(body: bytes, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in ("", "identity", "none"):
        return body
    if encoding not in ("gzip", "x-gzip", "deflate"):
        advice = "The Content-Encoding must be gzip or deflate, or left out."
        raise HTTPException(415, advice, {"Accept-Encoding": "gzip, deflate"})
    # Some senders of "deflate" leave out the zlib header.
    for form in (_GZIP_OR_ZLIB, _BARE_DEFLATE) if encoding == "deflate" else (_GZIP_OR_ZLIB,):
        try:
            return _inflate(body, form)
        except zlib.error:
            continue
    raise HTTPException(400, f"The body is not {encoding} data, or is cut off.")


def _inflate(body: bytes, form: int) -> bytes:
    whole = bytearray()
    member = zlib.decompressobj(form)
    # In slices, since the end of each gzip member copies all the input that follows it.
    for start in range(0, len(body), _SLICE):
        rest = body[start : start + _SLICE]
        while rest:
            if member.eof:
                member = zlib.decompressobj(form)
            whole += member.decompress(rest, MAX_BYTES + 1 - len(whole))
            if len(whole) > MAX_BYTES:
                raise _too_large("Once decompressed, the body")
            rest = member.unused_data
    if body and not member.eof:
        raise zlib.error("cut off")
    return bytes(whole)


def _too_large(what: str) -> HTTPException:
    return HTTPException(
        413,
        f"{what} is over the limit of {MAX_BYTES // 2**20} MiB. "
        "Send smaller batches: lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
    )
