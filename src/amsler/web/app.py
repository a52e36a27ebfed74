"""The routes, and the server."""

import ipaddress
import os
import secrets
import socket
from functools import partial
from importlib.metadata import version
from importlib.resources import files as resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import uvicorn
from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from amsler.config import Machine, Study
from amsler.errors import InputError
from amsler.run.stored import open_model
from amsler.web.guard import Guard, refusal
from amsler.web.service import MAX_ROWS, About, Answers, PredictionService, describe

PAGE = {
    "/": ("web/page/index.html", "text/html"),
    "/page.js": ("web/page/page.js", "text/javascript"),
    "/page.css": ("web/page/page.css", "text/css"),
    "/report.css": ("report/templates/report.css", "text/css"),
}
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)


class Rows(BaseModel):
    rows: list[dict[str, str | int | float | None]] = Field(min_length=1, max_length=MAX_ROWS)


def make_app(service: PredictionService, guard: Guard) -> FastAPI:
    # FastAPI's own pages of documentation would load scripts from the internet.
    pages: dict[str, Any] = {"openapi_url": "/api/openapi.json", "docs_url": None, "redoc_url": None}
    app = FastAPI(title="Amsler", version=version("amsler"), telemetry=NO_TELEMETRY, **pages)
    app.middleware("http")(guard)
    in_turn = partial(to_thread.run_sync, limiter=CapacityLimiter(1))  # each case has all the cores

    @app.get("/api/model")
    async def model() -> About:
        return service.about

    @app.post("/api/files")
    async def answer_files(files: list[UploadFile]) -> Answers:
        return await in_turn(service.files, [(upload.filename or "", upload.file) for upload in files])

    @app.post("/api/rows")
    async def answer_rows(given: Rows) -> Answers:
        return await in_turn(service.rows, given.rows)

    async def page(request: Request) -> Response:
        path, kind = PAGE[request.scope["path"]]
        return Response(resources("amsler").joinpath(path).read_bytes(), media_type=kind)

    for path in PAGE:
        app.add_route(path, page)
    for kind in (InputError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _as_refusal)
    return app


async def _as_refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(400, f"{' '.join(map(str, first['loc'][:4]))}: {first['msg']}.")
    return refusal(error.status_code, error.detail) if isinstance(error, HTTPException) else refusal(400, str(error))


def serve(run: Path, host: str, port: int, max_upload: float, device: str | None, jobs: int | None) -> None:
    """Run until interrupted."""
    machine = Study.of(data=run, device=device, jobs=jobs).only(Machine)
    predictor, name, results = open_model(run)
    service = PredictionService(predictor, describe(predictor, name, results), machine)
    listener = _listen(host, port)
    address, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(address)
    token = os.environ.get("AMSLER_TOKEN") or None
    if token is None and not bound.is_loopback:
        token = secrets.token_urlsafe(24)
    shown_host = socket.gethostname().lower() if bound.is_unspecified else host

    print(f"Open {_link(shown_host, port, token)}\nPress Ctrl+C to stop.", flush=True)
    if not bound.is_loopback:
        warning = "Other machines can connect with that token. Traffic is not encrypted: use a network you trust."
        print(warning, flush=True)
    app = make_app(service, Guard({host.lower(), shown_host.lower()}, token, round(max_upload * 1e6)))
    config = uvicorn.Config(app, log_level="warning", server_header=False, proxy_headers=False, ws="none")
    uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None


def _link(host: str, port: int, token: str | None) -> str:
    address = f"[{host}]" if ":" in host else host
    fragment = f"#{quote(token)}" if token else ""  # a fragment is never sent, so the token stays out of logs
    return f"http://{address}:{port}/{fragment}"
