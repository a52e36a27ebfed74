"""Middleware that checks each request's host, origin, token and size, and adds security headers."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse

LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def refusal(status: int, message: str) -> Response:
    """An error response, in the form that the page expects."""
    return JSONResponse({"error": message}, status)


@dataclass(frozen=True)
class Guard:
    """HTTP middleware that refuses a request by its headers, before any of the body is read."""

    host_names: set[str]  # of this machine, besides loopback and the address that a request came in on
    token: str | None  # if set, requests to the API must carry it
    max_bytes: int  # in a request's body

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal_for(request)
        if response is None:
            response = await call_next(request)
        response.headers.update(SECURITY_HEADERS)
        return response

    def _refusal_for(self, request: Request) -> Response | None:
        headers = request.headers
        if not self._is_for_this_machine(request):
            return refusal(400, "The Host header does not name this machine.")
        if _is_cross_origin(request):
            return refusal(403, "Requests from other sites are refused.")
        if not self._is_authorised(request):
            return refusal(401, "The token is missing or wrong. Open the whole address that `amsler serve` printed.")
        if "transfer-encoding" in headers:  # the size of a chunked body is not known in advance
            return refusal(411, "Send a Content-Length.")
        if int(headers.get("content-length", 0)) > self.max_bytes:
            return refusal(413, f"The upload is past the limit of {self.max_bytes / 1e6:g} MB.")
        return None

    def _is_for_this_machine(self, request: Request) -> bool:
        """This stops DNS rebinding, in which a web page makes its own name point at this machine."""
        server_address = request.scope["server"][0]
        allowed = {*LOOPBACK_NAMES, *self.host_names, server_address}
        return _host_name(request.headers.get("host", "")) in allowed

    def _is_authorised(self, request: Request) -> bool:
        is_api = request.scope["path"].startswith("/api")
        if not self.token or not is_api:
            return True
        authorization = request.headers.get("authorization", "")
        return secrets.compare_digest(authorization.encode(), f"Bearer {self.token}".encode())


def _is_cross_origin(request: Request) -> bool:
    """Whether another site's page sent the request. Any web page can post a form to this machine."""
    origin = request.headers.get("origin")
    if origin is None:
        return False
    _, _, origin_host = origin.partition("//")
    return origin_host != request.headers.get("host", "")


def _host_name(host_header: str) -> str | None:
    """The name or address in a Host header, without the port. None if the header is malformed."""
    if "@" in host_header:  # urlsplit would drop what comes before it, as a user name
        return None
    try:
        return urlsplit(f"//{host_header}").hostname
    except ValueError:
        return None
