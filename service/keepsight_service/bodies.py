"""Request and response bodies: read within limits, and described for OpenAPI."""

import asyncio
from http import HTTPStatus
from typing import Any

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from keepsight_proto.errors import KeepsightError
from keepsight_proto.limits import MAX_HEADER_BYTES
from keepsight_proto.parsing import Model, parse
from keepsight_proto.resources import Problem
from keepsight_service import problems
from keepsight_service.relay import too_large

JSON = "application/json"
BINARY = {"schema": {"type": "string", "format": "binary"}}
REFERENCE = "#/components/schemas/{name}"
_READ_TIMEOUT_S = 60.0

described_models: list[Any] = []


async def read_bytes(request: Request, limit: int) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit * 2:
        raise too_large(limit)
    # One that is only somewhat over is read to its end, or the sender would get a reset and not the answer.
    chunks, size = [], 0
    try:
        async with asyncio.timeout(_READ_TIMEOUT_S):
            async for chunk in request.stream():
                size += len(chunk)
                if size > limit * 2:
                    break
                if size <= limit:
                    chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise KeepsightError("request_timeout", f"The body did not arrive within {_READ_TIMEOUT_S:g} s.") from None
    if size > limit:
        raise too_large(limit)
    return b"".join(chunks)


async def read_json(request: Request, model: type[Model]) -> Model:
    return parse(await read_bytes(request, MAX_HEADER_BYTES) or b"{}", model, "invalid_request")


def respond(value: object, status: int = 200) -> Response:
    """`value` may be JSON already."""
    return Response(value if isinstance(value, bytes) else msgspec.json.encode(value), status, media_type=JSON)


def content(model: Any, media_type: str = JSON) -> dict[str, Any]:
    described_models.append(model)
    return {media_type: {"schema": msgspec.json.schema_components([model], ref_template=REFERENCE)[0][0]}}


def described(
    gives: dict[str, Any] | None = None, takes: dict[str, Any] | None = None, status: int = 200, public: bool = False
) -> dict[str, Any]:
    """The arguments of a route decorator, given the `content` of its response and of its request."""
    extra: dict[str, Any] = {"security": [] if public else [{"bearer": []}]}
    if takes:
        extra["requestBody"] = {"required": True, "content": takes}
    responses = {
        status: {"description": HTTPStatus(status).phrase, **({"content": gives} if gives else {})},
        "default": {"description": "A problem", "content": content(Problem, problems.MEDIA_TYPE)},
    }
    return {"status_code": status, "response_class": Response, "responses": responses, "openapi_extra": extra}
