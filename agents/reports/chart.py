"""A bar chart that is readable as a chat's preview."""

import io
import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from router.failures import Refused

MAX_BARS = 40
WIDTH, MARGIN, HEADER, ROW, BAR, GAP, LABEL = 1400, 56, 136, 60, 36, 22, 380
INK, MUTED, RULE, FILL = "#1c2430", "#566173", "#d5dae2", "#3b6fe0"

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def bar_chart(title: str, bars: Sequence[tuple[str, float]], unit: str = "$") -> bytes:
    """A PNG with one horizontal bar for each label, in the given order. Past MAX_BARS, the last bar sums the rest."""
    if not all(math.isfinite(value) for _, value in bars):
        raise Refused("A chart needs finite numbers.")
    if len(bars) > MAX_BARS:
        rest = bars[MAX_BARS - 1 :]
        bars = [*bars[: MAX_BARS - 1], (f"{len(rest)} more", sum(value for _, value in rest))]
    heading, font = _font(40), _font(26)
    image = Image.new("RGB", (WIDTH, HEADER + ROW * max(len(bars), 1) + MARGIN), "white")
    draw = ImageDraw.Draw(image)
    draw.text((MARGIN, MARGIN), _cut(title, heading, WIDTH - 2 * MARGIN), INK, heading)
    if bars:
        _draw_bars(draw, font, bars, unit)
    else:
        draw.text((MARGIN, HEADER + ROW // 2), "Nothing to show", MUTED, font, "lm")
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _draw_bars(draw: ImageDraw.ImageDraw, font: Font, bars: Sequence[tuple[str, float]], unit: str) -> None:
    rows = [(_cut(label, font, LABEL), value, _cut(_amount(value, unit), font, LABEL)) for label, value in bars]
    axis = MARGIN + max(font.getlength(label) for label, _, _ in rows) + GAP
    room = WIDTH - MARGIN - max(font.getlength(amount) for _, _, amount in rows) - GAP - axis
    largest = max(value for _, value in bars)
    for row, (label, value, amount) in enumerate(rows):
        middle = HEADER + ROW * row + ROW // 2
        end = axis + (max(4, room * value / largest) if value > 0 else 0)
        draw.text((axis - GAP, middle), label, MUTED, font, "rm")
        draw.rectangle((axis, middle - BAR // 2, end, middle + BAR // 2), FILL)
        draw.text((end + GAP, middle), amount, INK, font, "lm")
    draw.line((axis, HEADER, axis, HEADER + ROW * len(rows)), RULE, 2)


def _font(size: int) -> Font:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)  # Covers far more scripts than Pillow's own font.
    except OSError:
        return ImageFont.load_default(size)


def _amount(value: float, unit: str) -> str:
    if unit in ("$", "€", "£"):
        return f"<{unit}0.01" if 0 < value < 0.005 else f"{unit}{value:,.2f}"
    return f"{value:,.2f}".removesuffix(".00") + f" {unit}"


def _cut(text: str, font: Font, width: int) -> str:
    text = " ".join(text[:200].split())
    while font.getlength(text) > width:
        text = text[:-2] + "…"
    return text
