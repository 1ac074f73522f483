"""Every refusal as an RFC 9457 problem document."""

from http import HTTPStatus

import msgspec
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

from keepsight_proto.errors import KeepsightError
from keepsight_proto.resources import Problem
from keepsight_service import metrics

MEDIA_TYPE = "application/problem+json"
_RETRY = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}


def problem(error: KeepsightError, frame: int | None = None) -> Response:
    metrics.REFUSALS.labels(error.code).inc()
    body = Problem("about:blank", HTTPStatus(error.status).phrase, error.status, error.message, error.code, frame)
    return Response(msgspec.json.encode(body), error.status, _HEADERS.get(error.status), MEDIA_TYPE)


async def _answer(connection: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, KeepsightError):
        return problem(error)
    if isinstance(error, RequestValidationError):
        faults = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return problem(KeepsightError("invalid_request", f"{faults}."))
    if not isinstance(error, HTTPException):
        return problem(KeepsightError("internal_error", "The gateway failed; its log has the cause."))
    code = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code, "invalid_request")
    response = problem(KeepsightError(code, f"{error.detail}."))
    response.headers.update(error.headers or {})
    return response


def install(app: FastAPI) -> None:
    for kind in (KeepsightError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer)
