"""Who is let in: those with the key, while there is room. Both are decided before a body is read."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, HTTPException, params
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from craft_sdk.errors import UsageError


def key_checks(key: str | None) -> list[params.Depends]:
    """The dependencies of a route that needs the key, if there is one."""
    if key is None:
        return []
    if not re.fullmatch(r"[!-~]+", key):  # an empty one is most likely a secret that failed to load
        raise UsageError("the API key must be one or more printable ASCII characters, with no spaces")

    async def check(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if given is None or not secrets.compare_digest(given.credentials.encode(), key.encode()):
            reason = 'the key is missing or wrong; send it as "Authorization: Bearer KEY"'
            raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})

    return [Depends(check)]


class Places:
    """A fixed number of places for requests. Only the event loop uses it, so it needs no lock."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.taken = 0

    @contextmanager
    def take(self) -> Iterator[None]:
        if self.taken >= self._count:
            raise HTTPException(429, f"the server is at its limit of {self._count} requests", {"Retry-After": "1"})
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1
