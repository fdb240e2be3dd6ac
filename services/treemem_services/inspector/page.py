"""Serves the inspector's static files. They hold no data, and so need no token."""

from importlib.resources import files

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse

from treemem_schemas.errors import NotFound

# By file extension. The `mimetypes` module is not used, because its answer for .js depends on the machine.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_CONTENT_SECURITY_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two directives, the browser refuses to parse any string as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
]
_HEADERS = {
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def add_inspector_page(app: FastAPI) -> None:
    """Serves the page at /inspector, and redirects / to it. The files are read once, here."""
    assets = {
        file.name: (file.read_bytes(), media_type)
        for file in (files(__package__) / "static").iterdir()
        if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    }

    @app.get("/", include_in_schema=False)
    async def root() -> Response:
        # The address is relative, like every other in the page, so that a proxy may put the API under a path.
        return RedirectResponse("inspector")

    @app.get("/inspector", include_in_schema=False)
    async def page() -> Response:
        return await asset("index.html")

    @app.get("/inspector/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in assets:
            raise NotFound("the inspector has no such file")
        body, media_type = assets[name]
        return Response(body, headers=_HEADERS, media_type=media_type)
