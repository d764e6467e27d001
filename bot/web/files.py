"""A task's files: downloads, and pictures to show in the page."""

import re
from urllib.parse import quote

from aiohttp import web

from agents.reports import patches, timeline
from bot.web.site import NUMBER, TASK, context, requested_task, requests_for_outsider
from router.inbox import files
from router.messages import File
from router.text.large import off_the_loop
from router.text.redaction import holds_secret

routes = web.RouteTableDef()
FILE = f"{TASK}/files/{{file:{NUMBER}}}"
PICTURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s:RIFF....WEBP)",
}
"""How each kind begins. SVG is not among them, since it can hold scripts."""


async def _requested_file(request: web.Request) -> File:
    db, wanted = context(request)[0].db, int(request.match_info["file"])
    if asked := await requests_for_outsider(request):
        kept = [file_id for _, each in asked for file_id in await patches.files_of(db, each)]
    else:
        kept = [row["id"] for row in await timeline.files_of(db, await requested_task(request))]
    if (file := await files.get(db.slow, wanted) if wanted in kept else None) is None:
        raise web.HTTPNotFound(text="This task has no such file, or it is no longer kept.")
    if await off_the_loop(holds_secret, file.data):
        raise web.HTTPForbidden(text="This file is withheld, because it holds one of this service's secrets.")
    return file


@routes.get(FILE)
@routes.get(f"/api{FILE}")
async def download(request: web.Request) -> web.Response:
    """Always sent as an opaque attachment, so that no browser displays or runs the file."""
    file = await _requested_file(request)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"}
    return web.Response(body=file.data, content_type="application/octet-stream", headers=headers)


@routes.get(f"{FILE}/picture")
async def picture(request: web.Request) -> web.Response:
    """The type comes from the bytes, since the name and the stored type are whatever its sender chose."""
    file = await _requested_file(request)
    for media_type, start in PICTURES.items():
        if re.match(start, file.data):
            return web.Response(body=file.data, content_type=media_type)
    raise web.HTTPUnsupportedMediaType(text="This file is not a PNG, JPEG, GIF or WebP picture. Download it instead.")
