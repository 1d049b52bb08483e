"""Read the file out of a request, within the limits on its bytes and its time."""

import asyncio
from typing import NamedTuple

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from craft_sdk.server.limits import Limits


class Upload(NamedTuple):
    """`name` is the client's text. It goes back in the rows, and is never used as a path."""

    name: str
    content: bytes


async def read_upload(request: Request, limits: Limits) -> Upload:
    """The multipart field `file`, or else the whole body, which is named "-" as standard input is."""
    request = _limited(request, limits.max_bytes)
    try:
        async with asyncio.timeout(limits.upload_seconds):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _read_form(request)
            return Upload("-", await request.body())
    except TimeoutError:
        reason = f"the upload did not arrive within {limits.upload_seconds:g} seconds"
        raise HTTPException(408, reason, {"Connection": "close"}) from None


async def _read_form(request: Request) -> Upload:
    async with request.form(max_files=1) as form:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise HTTPException(400, 'expected a file, with a file name, in the field "file": curl -F file=@photo.jpg')
        if others := form.keys() - {"file"}:
            raise HTTPException(400, f"unexpected field {min(others)!r}; options go in the query string")
        return Upload(file.filename or "-", await file.read())


def _limited(request: Request, max_bytes: int) -> Request:
    """The same request, refused as soon as its body is known to be too long. A chunked one declares no length."""
    received = 0

    def check(length: int) -> None:
        if length > max_bytes:
            raise HTTPException(413, f"the request is over the limit of {max_bytes:,} bytes")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
