"""Turns every failure into a JSON reply with one line that names the cause."""

from dataclasses import dataclass
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from crosscam.client.base import storable
from crosscam.errors import CrosscamError, InputError, NotFoundError

EXPECTED = (HTTPException, RequestValidationError, CrosscamError, ClientDisconnect)


@dataclass(frozen=True)
class Refusal:
    detail: str


DESCRIBED: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": description}
    for status, description in {
        400: "The body cannot be read",
        401: "No valid credential",
        403: "The credential's role does not allow it, or the request came from another origin's page",
        404: "It is not in the store",
        413: "The body is over its limit",
        422: "Something given cannot be used",
        503: "The store or a model cannot be reached",
    }.items()
}


def refusal(error: Exception) -> JSONResponse:
    headers = None
    match error:
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            fault = error.errors()[0]
            status, detail = 422, f"{'.'.join(map(str, fault['loc']))[:80]}: {fault['msg']}"
        case CrosscamError():
            status = 422 if isinstance(error, InputError) else 404 if isinstance(error, NotFoundError) else 503
            detail = str(error).partition("; `crosscam ")[0]  # Advice on which command to type is for the shell.
        case ClientDisconnect():
            status, detail = 400, "the body broke off"
        case _:
            status, detail = 500, f"unexpected {type(error).__name__}; the console's log shows where"
    return JSONResponse({"detail": storable(detail)}, status, headers)
