"""The labelling page's web server. It answers this machine's browser, and only for its own page."""

import io
import socket
from typing import Annotated, Any, Literal

from flask import Flask, Response, abort, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from fsl_core import console
from fsl_core.errors import UserError
from fsl_core.labelling.session import Session
from fsl_core.labelling.views import Shown, describe_photos, describe_state

LOOPBACK, USUAL_PORT = "127.0.0.1", 8642
SIDES = {"small": 320, "large": 2048}
MAX_REQUEST_BYTES = 1 << 24
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Query(BaseModel):
    show: Shown = "unlabelled"
    label: str = ""
    count: Annotated[int, Field(ge=1)] = 24


class _Labels(BaseModel):
    labels: dict[str, str | None]
    """By photo. None skips it."""


class _Renaming(BaseModel):
    old: str
    new: str


def make_app(session: Session, command: str = "") -> Flask:
    """Make the page's application. The page shows `command` as the step after labelling."""
    app = Flask(__name__, static_folder="page")
    # Another name that leads here is another site's, which could then read the answers.
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    app.register_error_handler(Exception, _explain)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/state")
    def state() -> dict[str, Any]:
        query = _Query.model_validate(request.args.to_dict())
        return describe_state(session, query.show, query.label, query.count) | {"command": command}

    @app.get("/photos/<photo>/<any(small, large):size>")
    def picture(photo: str, size: Literal["small", "large"]) -> Response:
        """A photo is never sent as its file, which a browser may not read, or may run."""
        try:
            drawn = session.draw(session.rows[photo], SIDES[size])
        except (KeyError, ValueError):
            abort(404, "there is no such photo in the folder.")
        drawn.save(file := io.BytesIO(), "JPEG", quality=92)
        lasting = {"Cache-Control": "private, max-age=3600"}  # the id changes with the pixels
        return Response(file.getvalue(), headers=lasting, mimetype="image/jpeg")

    @app.post("/labels")
    def label() -> dict[str, Any]:
        session.label(_Labels.model_validate(request.json).labels)
        return {}

    @app.post("/rename")
    def rename() -> dict[str, Any]:
        names = _Renaming.model_validate(request.json)
        return {"name": session.rename(names.old, names.new)}

    @app.post("/undo")
    def undo() -> dict[str, Any]:
        rows = session.undo()
        return {"photos": describe_photos(session, session.refit(), rows)}

    return app


def listen(port: int | None) -> socket.socket:
    """Listen on loopback at `port`. By default that is the usual one, or else any free one."""
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise UserError(f"can't use port {port}: {error.strerror}. Choose another.") from error


def attach(app: Flask, listener: socket.socket) -> BaseWSGIServer:
    """Make the server that answers `listener` with `app`, once `serve_forever` is called."""
    host, port = listener.getsockname()
    return make_server(host, port, app, True, request_handler=_Quiet, fd=listener.fileno())


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Log nothing, as every picture is a request."""


def _refuse_other_sites() -> None:
    own = f"http://{request.host}"
    is_own_page = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if not is_own_page or request.headers.get("Origin", own) != own:
        abort(403, f"requests from other sites are refused. Type {own} into the address bar.")
    if request.method == "POST" and not request.is_json:  # any site's form can send other types
        abort(415, "a change must be sent as JSON.")


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _explain(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        return {"error": str(error.description)}, error.code or 500
    if isinstance(error, UserError | ValidationError):
        return {"error": str(error)}, 400
    console.error(message := f"{type(error).__name__}: {error}")
    return {"error": message}, 500
