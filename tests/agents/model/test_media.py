import asyncio
import base64
import io
import random
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageColor
from pypdf import PdfWriter

from agents.model import media, media_decoder
from agents.model.media_decoder import MAX_IMAGE_BYTES
from agents.reports.chart import FILL, MAX_BARS, bar_chart
from router.messages import File


def blocks_for(file):
    return asyncio.run(media.blocks_for(file))


def encoded(image, kind="PNG", **options):
    image.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def noise(width, height):
    return Image.frombytes("RGB", (width, height), random.Random(1).randbytes(width * height * 3))


def pdf(pages=1, password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    if password:
        writer.encrypt(password, algorithm="AES-256")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def shown(data):
    block, *_ = blocks_for(File("a.jpg", "image/jpeg", data))
    data = base64.b64decode(block["source"]["data"])
    image = Image.open(io.BytesIO(data))
    image.load()
    assert block["type"] == "image" and block["source"]["media_type"] == image.get_format_mimetype()
    assert len(data) <= MAX_IMAGE_BYTES and max(image.size) <= 2000
    return image


def test_a_7_mb_image_is_shrunk():
    data = encoded(noise(2400, 1000))
    assert len(data) > 7_000_000
    image = shown(data)
    assert image.width >= 1000 and image.width / image.height == pytest.approx(2.4, 0.01)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"])
def test_an_image_is_judged_by_its_bytes(kind):
    assert shown(encoded(noise(8, 8), kind)).format == {"BMP": "PNG", "TIFF": "PNG", "AVIF": "PNG"}.get(kind, kind)


def test_converted_images_look_as_they_should():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert shown(encoded(noise(40, 20), "JPEG", exif=exif)).size == (20, 40)
    assert shown(encoded(Image.new("RGBA", (9000, 1)))).getpixel((0, 0)) == (255, 255, 255)
    assert shown(encoded(Image.new("I;16", (2001, 9), 0x8000))).getpixel((0, 0)) == (128, 128, 128)


def test_a_pdf_is_passed_on_whole():
    [block] = blocks_for(File("a", "application/octet-stream", data := pdf(3)))
    assert block["type"] == "document" and base64.b64decode(block["source"]["data"]) == data
    assert block["pages"] == 3


@pytest.mark.parametrize(("program", "reason"), [("kill -9 $$", "died"), ("exec sleep 600", "too long")])
def test_a_decoder_that_dies_or_hangs_becomes_a_note(program, reason, tmp_path, monkeypatch):
    (tmp_path / "python").write_text(f"#!/bin/sh\n{program}")
    (tmp_path / "python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    if reason == "too long":
        monkeypatch.setattr(media_decoder, "MAX_SECONDS", 0.1)
    [block] = blocks_for(File("a.pdf", "application/pdf", pdf()))
    assert "not shown" in block["text"] and reason in block["text"]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: encoded(noise(50, 50))[:2000], "corrupt"),
        (lambda: b"<html>Please sign in</html>", "corrupt"),
        (lambda: encoded(Image.new("1", (8000, 8000))), "too many pixels"),
        (lambda: encoded(Image.new("1", (14000, 14000))), "too many pixels"),
        (lambda: encoded(Image.new("RGBA", (49_000_000, 1)), compress_level=1), "too much memory"),
        (lambda: pdf()[:100], "corrupt"),
        (lambda: pdf(password="x"), "encrypted"),
        (lambda: pdf(101), "101 pages"),
        (lambda: pdf() + b" " * 10_000_000, "too large"),
    ],
)
def test_what_cannot_be_shown_becomes_a_note(make, reason):
    [block] = blocks_for(File("a.png", "image/png", make()))
    assert block["type"] == "text" and "a.png" in block["text"] and reason in block["text"]


@pytest.mark.parametrize(
    ("media_type", "data"),
    [("text/csv", b"BMW,Audi,Ford,Fiat,Seat\n1,2,3,4,5\n"), ("image/svg+xml", b"<svg/>"), ("text/plain", b"")],
)
def test_other_files_give_no_blocks(media_type, data):
    assert blocks_for(File("a", media_type, data)) == []


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(0, 10_000), st.integers(0, 255))
def test_a_damaged_image_is_readable_or_declined(kind, position, byte):
    data = bytearray(encoded(noise(8, 8), kind))
    data[position % len(data)] = byte
    if fitted := media_decoder.examine("image", bytes(data)).get("data"):
        Image.open(io.BytesIO(base64.b64decode(fitted))).load()


def bar_lengths(png):
    image, fill = Image.open(io.BytesIO(png)), bytes(ImageColor.getrgb(FILL))
    rows = [image.crop((0, y, image.width, y + 1)).tobytes().count(fill) for y in range(image.height)]
    return [length for y, length in enumerate(rows) if length and not rows[y - 1]]


def test_a_charts_bars_are_to_scale():
    whole, half = bar_lengths(bar_chart("Cost " * 99, [("ada", 8), ("long\nname " * 50, 4), ("idle", 0)]))
    assert whole == pytest.approx(2 * half, abs=5)


def test_a_chart_takes_no_bars_or_very_many():
    assert bar_lengths(bar_chart("Cost", [])) == []
    lengths = bar_lengths(bar_chart("Tasks", [("a", 1)] * (MAX_BARS + 9), unit="tasks"))
    assert len(lengths) == MAX_BARS and lengths[-1] == pytest.approx(10 * lengths[0], rel=0.05)
