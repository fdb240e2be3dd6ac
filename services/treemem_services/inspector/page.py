"""Serves the page's files. They hold no data, and so need no token."""

from importlib.resources import files

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse

from treemem_schemas.errors import NotFound

# Not `mimetypes`, whose answer for .js depends on the machine.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two the browser refuses to parse any string as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
]
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def add_page(app: FastAPI) -> None:
    served = {
        file.name: (file.read_bytes(), kind)
        for file in (files(__package__) / "static").iterdir()
        if (kind := _TYPES.get(file.name.rpartition(".")[2]))
    }

    @app.get("/", include_in_schema=False)
    async def root() -> Response:
        # Relative, like every address in the page, so that a proxy may put the API under a path.
        return RedirectResponse("inspector")

    @app.get("/inspector", include_in_schema=False)
    async def page() -> Response:
        return await asset("index.html")

    @app.get("/inspector/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in served:
            raise NotFound("the inspector has no such file")
        body, kind = served[name]
        return Response(body, headers=_HEADERS, media_type=kind)
