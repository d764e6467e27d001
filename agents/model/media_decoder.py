"""A program that checks one PDF, or fits one image to the model's limits: the file on stdin, JSON on stdout.

A small file can take gigabytes to decode, so `media.py` runs this as a child process. It imports nothing of crewline's.
"""

import base64
import io
import json
import math
import resource
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_MEMORY = 512 << 20
MAX_SECONDS = 30
MAX_SIDE = 2000
MAX_PIXELS = 50_000_000
# Well below the API's limit for one file, because a request of 32 MB must hold the whole transcript.
MAX_IMAGE_BYTES = 1_000_000
MAX_PDF_BYTES = 10_000_000
MAX_PDF_PAGES = 100
MODEL_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
READABLE_FORMATS = (*MODEL_FORMATS, "BMP", "TIFF", "AVIF")
EXIF_ORIENTATION = 0x0112
STRIP_ROWS = 32


class CannotShow(Exception):
    pass


def examine(kind: str, data: bytes) -> dict[str, Any]:
    """What there is to know of a "pdf" or an "image": a `problem` if it cannot be shown, nothing if it is no image."""
    try:
        if kind == "pdf":
            return {"pages": _count_pages(data)}
        if (image := _open_image(data)) is None:
            return {}
        size = image.size
        media_type, fitted, side = _fitted(image, data)
        encoded = base64.b64encode(fitted).decode()
        return {"media_type": media_type, "data": encoded, "size": size, "scale": side / max(size)}
    except CannotShow as problem:
        return {"problem": str(problem)}
    except Exception as error:  # Decoders raise errors of every kind, on damaged input and for lack of memory.
        return {"problem": "it takes too much memory to read" if "memory" in repr(error).lower() else "it is corrupt"}


def _count_pages(data: bytes) -> int:
    from pypdf import PdfReader

    if len(data) > MAX_PDF_BYTES:
        raise CannotShow(f"it is too large, at over {MAX_PDF_BYTES // 1_000_000} MB")
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted:
        raise CannotShow("it is encrypted")
    if not 1 <= len(reader.pages) <= MAX_PDF_PAGES:
        raise CannotShow(f"it has {len(reader.pages)} pages, and 1 to {MAX_PDF_PAGES} can be shown")
    if not all(page.mediabox.width and page.mediabox.height for page in reader.pages):
        raise CannotShow("it is corrupt")
    return len(reader.pages)


def _open_image(data: bytes) -> "Image | None":
    from PIL import AvifImagePlugin, Image

    AvifImagePlugin.DEFAULT_MAX_THREADS = 1  # Each thread's stack counts against the memory limit.
    try:
        return Image.open(io.BytesIO(data), formats=READABLE_FORMATS)
    except Image.DecompressionBombError:
        raise CannotShow("it has too many pixels") from None
    except OSError:
        return None


def _fitted(image: "Image", data: bytes) -> tuple[str, bytes, int]:
    """The media type, the bytes and the longer side of an image that the model takes."""
    from PIL import ImageOps

    small = max(image.size) <= MAX_SIDE and len(data) <= MAX_IMAGE_BYTES
    image.draft(None, (MAX_SIDE, MAX_SIDE))  # A large JPEG can be decoded at a fraction of its size.
    if image.width * image.height > MAX_PIXELS:
        raise CannotShow("it has too many pixels")
    image.load()
    orientation = image.getexif().get(EXIF_ORIENTATION, 1)
    still_and_upright = not getattr(image, "is_animated", False) and orientation == 1
    if small and still_and_upright and image.format in MODEL_FORMATS and image.mode != "CMYK":
        return f"image/{image.format.lower()}", data, max(image.size)
    # Lossless first, which keeps the text of a screenshot sharp.
    encoding = "JPEG" if image.format in ("JPEG", "MPO") else "PNG"
    image, side = _reduced(image), MAX_SIDE
    image.getexif()[EXIF_ORIENTATION] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    while True:
        image.thumbnail((side, side))
        image.save(encoded := io.BytesIO(), encoding, quality=85, compress_level=3)
        if encoded.tell() <= MAX_IMAGE_BYTES:
            return f"image/{encoding.lower()}", encoded.getvalue(), max(image.size)
        if encoding == "JPEG":
            side = max(image.size) * 3 // 4
        encoding = "JPEG"


def _reduced(image: "Image") -> "Image":
    """An RGB copy of under twice MAX_SIDE. It is made strip by strip, since each conversion copies what it is given."""
    from PIL import Image

    factor = max(1, max(image.size) // MAX_SIDE)
    reduced = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    rows = STRIP_ROWS * factor
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        reduced.paste(_on_white(strip).reduce(factor), (0, top // factor))
    return reduced


def _on_white(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith("I;16"):  # Converting would clip these to white rather than scale them.
        image = image.convert("I").point(lambda level: level / 256)
    if not image.has_transparency_data:
        return image.convert("RGB")
    image, white = image.convert("RGBA"), Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


if __name__ == "__main__":
    # The limit on processor time ends this program even if the service is gone.
    for limit, most in (
        (resource.RLIMIT_DATA, MAX_MEMORY),
        (resource.RLIMIT_CPU, MAX_SECONDS),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # The host has a lower limit, or none of this kind.
            resource.setrlimit(limit, (most, most))
    json.dump(examine(sys.argv[1], sys.stdin.buffer.read()), sys.stdout)
