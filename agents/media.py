"""Images and PDFs as the model takes them. A bad block would fail every later call, so each is checked first."""

import base64
import io
from typing import TYPE_CHECKING, Any

from router.errors import Refused
from router.messages import File

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIDE = 2000
MAX_PIXELS = 50_000_000
# Well below the API's limit for one file, because a request of 32 MB must hold the whole transcript.
MAX_IMAGE_BYTES = 1_000_000
MAX_PDF_BYTES = 10_000_000
MAX_PDF_PAGES = 100
MODEL_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
READABLE_FORMATS = (*MODEL_FORMATS, "BMP", "TIFF", "AVIF")
EXIF_ORIENTATION = 0x0112


def blocks_for(file: File) -> list[dict[str, Any]]:
    """Content blocks for an image or PDF, a note if it cannot be shown, or nothing for any other file. It blocks."""
    try:
        if file.data[:1024].lstrip().startswith(b"%PDF-"):
            _check_pdf(file.data)
            return [_block("document", "application/pdf", file.data)]
        if image := _open_image(file.data):
            return [_block("image", *_fitted(image, file.data))]
        if not file.media_type.startswith(("image/", "application/pdf")) or "svg" in file.media_type:
            return []
        reason = "it is corrupt, or in a format that cannot be read"
    except Refused as refusal:
        reason = str(refusal)
    except Exception:  # Decoders raise errors of every kind on damaged input.
        reason = "it is corrupt"
    return [{"type": "text", "text": f"[The attachment {file.name[:200]!r} is not shown: {reason}.]"}]


def _block(kind: str, media_type: str, data: bytes) -> dict[str, Any]:
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": kind, "source": source}


def _check_pdf(data: bytes) -> None:
    from pypdf import PdfReader

    if len(data) > MAX_PDF_BYTES:
        raise Refused(f"it is too large, at over {MAX_PDF_BYTES // 1_000_000} MB")
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted:
        raise Refused("it is encrypted")
    if not 1 <= len(reader.pages) <= MAX_PDF_PAGES:
        raise Refused(f"it has {len(reader.pages)} pages, and 1 to {MAX_PDF_PAGES} can be shown")
    if not all(page.mediabox.width and page.mediabox.height for page in reader.pages):
        raise Refused("it is corrupt")


def _open_image(data: bytes) -> "Image | None":
    from PIL import Image

    try:
        return Image.open(io.BytesIO(data), formats=READABLE_FORMATS)
    except Image.DecompressionBombError:
        raise Refused("it has too many pixels") from None
    except OSError:
        return None


def _fitted(image: "Image", data: bytes) -> tuple[str, bytes]:
    from PIL import ImageOps

    small = max(image.size) <= MAX_SIDE and len(data) <= MAX_IMAGE_BYTES
    image.draft(None, (MAX_SIDE, MAX_SIDE))  # A large JPEG can be decoded at a fraction of its size.
    if image.width * image.height > MAX_PIXELS:
        raise Refused("it has too many pixels")
    image.load()
    still_and_upright = not getattr(image, "is_animated", False) and image.getexif().get(EXIF_ORIENTATION, 1) == 1
    if small and still_and_upright and image.format in MODEL_FORMATS and image.mode != "CMYK":
        return f"image/{image.format.lower()}", data
    # Lossless first, which keeps the text of a screenshot sharp.
    encoding = "JPEG" if image.format in ("JPEG", "MPO") else "PNG"
    ImageOps.exif_transpose(image, in_place=True)
    image, side = _on_white(image), MAX_SIDE
    while True:
        image.thumbnail((side, side))
        image.save(encoded := io.BytesIO(), encoding, quality=85, compress_level=3)
        if encoded.tell() <= MAX_IMAGE_BYTES:
            return f"image/{encoding.lower()}", encoded.getvalue()
        if encoding == "JPEG":
            side = max(image.size) * 3 // 4
        encoding = "JPEG"


def _on_white(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith("I;16"):  # Converting would clip these to white rather than scale them.
        image = image.convert("I").point(lambda level: level / 256)
    if not image.has_transparency_data:
        return image.convert("RGB")
    image, white = image.convert("RGBA"), Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white
