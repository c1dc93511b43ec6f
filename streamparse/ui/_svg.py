"""The parts of a chart. Foreign text stays text."""

from collections.abc import Iterable
from html import escape

from ._text import printable

_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def picture(width: int, height: int, shapes: Iterable[str]) -> str:
    size = f'width="{width}" height="{height}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def bar(x: float, y: float, width: float, colour: str, height: int = 12, hint: str = "") -> str:
    opening = f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{colour}"'
    return f"{opening}><title>{_escaped(hint)}</title></rect>" if hint else f"{opening}/>"


def label(x: float, y: float, text: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-weight="{weight}">{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    return escape(printable(text).translate(_NOT_IN_XML))
