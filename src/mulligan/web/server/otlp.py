"""OTLP over HTTP, as https://opentelemetry.io/docs/specs/otlp/ lays it down."""

import asyncio
import codecs
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mulligan.core.errors import Unavailable
from mulligan.core.jsontext import dumps, loads
from mulligan.workspace.intake import RETRY_SECONDS, Intake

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


PROTOBUF = "application/x-protobuf"
JSON = "application/json"
_PREFIX = "/v1"

# Decoding takes many times a body's size in memory.
_DECODED_AT_ONCE = 2


@dataclass(frozen=True)
class _Signal:
    field: str
    rejected_field: str
    request: type[Message]
    response: Callable[..., Message]


_TRACES = _Signal(
    "resourceSpans",
    "rejected_spans",
    traces.ExportTraceServiceRequest,
    traces.ExportTraceServiceResponse,
)
_LOGS = _Signal(
    "resourceLogs",
    "rejected_log_records",
    logs.ExportLogsServiceRequest,
    logs.ExportLogsServiceResponse,
)


def router(intake: Intake) -> APIRouter:
    routes = APIRouter(prefix=_PREFIX)
    room = asyncio.Semaphore(_DECODED_AT_ONCE)

    async def receive(request: Request, signal: _Signal) -> Response:
        try:
            if (media_type := _media_type(request)) is None:
                raise HTTPException(415, f"The Content-Type must be {PROTOBUF} or {JSON}.")
            body = await read_body(request)
            encoding = request.headers.get("content-encoding", "")
            async with room:
                document = await asyncio.to_thread(_read, body, encoding, media_type, signal)
                try:
                    rejected = await intake.add(document)
                except Unavailable as error:
                    retry = {"Retry-After": str(RETRY_SECONDS)}
                    raise HTTPException(503, error.problem, retry) from None
        except HTTPException as error:
            # Exporters seldom show the answer, so the person at the server is told as well.
            intake.warn(f"refused a request to {request.url.path}. {error.detail}")
            raise
        if not rejected:
            return _answer(request, signal.response())
        intake.warn(f"left out part of a request to {request.url.path}: {rejected[0].reason}")
        reasons = "; ".join(f"{item.where}: {item.reason}" for item in rejected[:5])
        partial = {signal.rejected_field: len(rejected), "error_message": reasons}
        return _answer(request, signal.response(partial_success=partial))

    @routes.post("/traces")
    async def receive_traces(request: Request) -> Response:
        return await receive(request, _TRACES)

    @routes.post("/logs")
    async def receive_logs(request: Request) -> Response:
        return await receive(request, _LOGS)

    return routes


def is_addressed(request: Request) -> bool:
    return str(request.scope["path"]).startswith(f"{_PREFIX}/")


def refusal(request: Request, error: HTTPException) -> Response:
    message = error.detail
    if error.status_code in (404, 405):
        message += ". Mulligan takes OTLP over HTTP, by POST to /v1/traces and /v1/logs."
    return _answer(request, Status(message=message), error.status_code, error.headers)


def _read(body: bytes, encoding: str, media_type: str, signal: _Signal) -> dict[str, Any]:
    body = decompress(body, encoding)
    document = _from_json(body, signal) if media_type == JSON else _from_protobuf(body, signal)
    return {signal.field: document.get(signal.field)}


def _from_protobuf(body: bytes, signal: _Signal) -> dict[str, Any]:
    try:
        message = signal.request.FromString(body)
        return json_format.MessageToDict(message, use_integers_for_enums=True)
    except (DecodeError, json_format.Error):
        problem = f"The body is not a protobuf {signal.request.__name__}."
        raise HTTPException(400, problem) from None


def _from_json(body: bytes, signal: _Signal) -> dict[str, Any]:
    try:
        document = loads(body.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
    # OTLP ignores unknown fields, but to acknowledge a body of nothing else would lose it unseen.
    if document == {} or (
        isinstance(document, dict) and isinstance(document.get(signal.field, 0), list | None)
    ):
        return dict(document)
    raise HTTPException(400, f'The body must be an object with a list "{signal.field}".')


def _media_type(request: Request) -> str | None:
    named = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return {PROTOBUF: PROTOBUF, "application/protobuf": PROTOBUF, JSON: JSON}.get(named)


def _answer(
    request: Request, message: Message, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """`message`, in the encoding that the request used."""
    if _media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), status, headers, PROTOBUF)
    return Response(dumps(json_format.MessageToDict(message)), status, headers, JSON)
