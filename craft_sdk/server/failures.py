"""Give every failure the same reply: a status, and {"detail": "the cause"}."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from craft_sdk.errors import CraftError, UsageError

_log = logging.getLogger("craft_sdk")


def explain_failures(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def wrong_option(_: Request, error: RequestValidationError) -> JSONResponse:
        return _reply(422, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()))

    @app.exception_handler(UsageError)
    async def unfit_option(_: Request, error: UsageError) -> JSONResponse:
        return _reply(422, str(error))

    @app.exception_handler(ClientDisconnect)
    async def client_left(_: Request, error: ClientDisconnect) -> JSONResponse:
        return _reply(499, "the client left")  # nginx's code, which only the metrics will see

    @app.exception_handler(CraftError)
    async def model_failed(_: Request, error: CraftError) -> JSONResponse:
        _log.error("error: %s", error)  # it names the server's own files, which are not the client's business
        return _reply(500, "the model failed to run; the server's log has the cause")


def _reply(status: int, cause: str) -> JSONResponse:
    return JSONResponse({"detail": cause}, status)
