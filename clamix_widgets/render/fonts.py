"""The selection of installed fonts for matplotlib, so that every character has a glyph."""

import unicodedata
from functools import cache, lru_cache

from matplotlib import font_manager

from ..scene.text import measure_text
from ..scene.theme import FONTS

# matplotlib includes this font. It is wider than the layout assumes, so as the primary font it is scaled.
_BUNDLED_FONT, _BUNDLED_FONT_SCALE = "DejaVu Sans", 0.88
_MIN_SUBSTITUTION_SCALE = 0.7


@cache
def _list_families() -> list[str]:
    """List the installed regular families in fallback order: the theme's, the bundled one, then sans-serif first."""
    installed = {
        font.name for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)
    }
    # "Last Resort" draws a box for every character, and TeX's "cm" fonts map characters to other symbols.
    others = [name for name in installed if not name.startswith(("Last Resort", "cm"))]
    others.sort(key=lambda name: ("Sans" not in name, "Mono" in name, "JP" not in name, name))
    return [*[name for name in FONTS if name in installed][:1], _BUNDLED_FONT, *others]


@cache
def _load_code_points(family: str, weight: int) -> frozenset[int]:
    """Return the characters that `family` has. Empty for a colour bitmap font, which cannot be embedded."""
    fonts = [font for font in font_manager.fontManager.ttflist if font.name == family]
    # matplotlib logs a warning if a family lacks the requested weight.
    weight = weight if any(font.weight == weight for font in fonts) else 400
    properties = font_manager.FontProperties(family=[family], weight=weight, style="normal")
    try:
        font = font_manager.get_font(font_manager.findfont(properties, fallback_to_default=False))
    except OSError, RuntimeError, ValueError:
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable and "Color" not in family else ())


@cache
def _find_family(character: str, weight: int) -> str | None:
    return next(
        (name for name in _list_families() if ord(character) in _load_code_points(name, weight)), None
    )


def _format_substitute(character: str) -> str:
    """Format a character without a glyph: a symbol by its name, a modifier as "", and others by code point."""
    category = unicodedata.category(character)
    if category in ("Mn", "Me", "Cf", "Sk"):
        return ""
    if category == "So":
        return f"[{unicodedata.name(character).lower().removeprefix('regional indicator symbol letter ')}]"
    return f"[U+{ord(character):04X}]"


@lru_cache(maxsize=1 << 12)
def resolve_fonts(text: str, bold: bool, substitutes: bool) -> tuple[str, list[str], float]:
    """Return the text to draw, its font families in fallback order, and a factor for the font size.

    If `substitutes`, characters that no installed font has are replaced, and the size is reduced to make up
    for the added width.
    """
    primary = _list_families()[0]
    scale = _BUNDLED_FONT_SCALE if primary == _BUNDLED_FONT else 1.0
    if text.isascii():
        return text, [primary], scale
    families = {character: _find_family(character, 700 if bold else 400) for character in text}
    if substitutes and None in families.values():
        original_width = measure_text(text)
        text = "".join(c if families[c] else _format_substitute(c) for c in text)
        scale *= min(1.0, max(_MIN_SUBSTITUTION_SCALE, original_width / (measure_text(text) or 1)))
    return text, list(dict.fromkeys([primary, *filter(None, families.values())])), scale
