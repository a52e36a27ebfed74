"""Who may ask."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse

LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


@dataclass(frozen=True)
class Guard:
    names: set[str]  # of this machine, besides loopback and the address that a request came in on
    token: str | None
    most_bytes: int

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refuse(request) or await proceed(request)
        response.headers.update(HEADERS)
        return response

    def _refuse(self, request: Request) -> Response | None:
        """Before any of the body is read."""
        headers = request.headers
        host = headers.get("host", "")
        # A web page can make its own name point at this machine, or send a form here from anywhere.
        if _name(host) not in {*LOOPBACK_NAMES, *self.names, request.scope["server"][0]}:
            return refusal(400, "The Host header does not name this machine.")
        if headers.get("origin", f"//{host}").partition("//")[2] != host:
            return refusal(403, "Requests from other sites are refused.")
        given, is_api = headers.get("authorization", "").encode(), request.scope["path"].startswith("/api")
        if self.token and is_api and not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
            return refusal(401, "The token is missing or wrong. Open the whole address that `amsler serve` printed.")
        if "transfer-encoding" in headers:
            return refusal(411, "Send a Content-Length.")
        if int(headers.get("content-length", 0)) > self.most_bytes:
            return refusal(413, f"The upload is past the limit of {self.most_bytes / 1e6:g} MB.")
        return None


def _name(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
