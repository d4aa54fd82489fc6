"""The page at `/`, and the files that it loads."""

from importlib import resources
from pathlib import PurePath

from fastapi import APIRouter, HTTPException, Response

# Scripts, styles and requests come from this service alone, and no string can become markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
# Not from `mimetypes`, which follows the host's settings: a browser refuses a module of another type.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

router = APIRouter(include_in_schema=False)

_FILES = {
    file.name: (file.read_bytes(), media_type)
    for file in (resources.files("app") / "static").iterdir()
    if (media_type := TYPES.get(PurePath(file.name).suffix))
}


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    content, media_type = _FILES[name]
    return Response(content, headers=HEADERS, media_type=media_type)


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> Response:
    return await static("index.html")
