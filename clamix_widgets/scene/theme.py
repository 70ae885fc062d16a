"""Colours and font sizes. A colour is a hex string, or a CSS variable with a hex fallback for static output."""

from collections.abc import Sequence

FOREGROUND = "var(--cw-ink, #1f2933)"
SECONDARY = "var(--cw-soft-ink, #5f6b76)"
BACKGROUND = "var(--cw-paper, #ffffff)"
GRID = "var(--cw-grid, #e3e7eb)"
PANEL = "var(--cw-panel, #f5f6f8)"
MUTED = "var(--cw-muted, #cbd1d7)"
UNASSIGNED = "#8b949e"

# For magnitudes and signs that are not tied to a cluster. Varying their opacity works in both themes.
ACCENT = "#2166ac"
POSITIVE = "#2f7ec1"
NEGATIVE = "#d55e00"

FONTS = ("Arial", "Helvetica", "Liberation Sans", "Arimo")
SMALL, BODY, TITLE = 11, 12, 14

# Okabe and Ito's six chromatic colours (the blue lightened for dark pages), then four that differ in lightness.
# Each of the other twenty is the colour of moderate lightness and chroma farthest in Oklab from all before it.
PALETTE = (
    "#2f7ec1", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#6f4fc4", "#b8b534", "#a8325a", "#94683f",
    "#106800", "#00e8b8", "#e0b8f8", "#086070", "#9880f8", "#f8a098", "#b048b0", "#0050b0", "#684878", "#40c050",
    "#909000", "#e880f0", "#88d8e8", "#98e050", "#903800", "#c8d098", "#e04868", "#20c0a8", "#487858", "#886890",
)  # fmt: skip
_MAIN_COLOR_COUNT = 10


def _parse_rgb(color: str) -> list[int]:
    return [int(color[start : start + 2], 16) for start in (1, 3, 5)]


def assign_colors(indices: Sequence[int]) -> list[str]:
    """Return a colour for each of the distinct palette `indices`, from the shortest sufficient prefix of `PALETTE`.

    An index inside the prefix keeps its colour. Merges and cuts leave larger ones, which take the unused colours.
    """
    prefix_length = max(_MAIN_COLOR_COUNT, sum(index >= 0 for index in indices))
    unused = sorted(set(range(prefix_length)).difference(indices))
    replacements = dict(
        zip(sorted(index for index in indices if index >= prefix_length), unused, strict=False)
    )
    return [get_palette_color(replacements.get(index, index)) for index in indices]


def get_palette_color(index: int) -> str:
    """Return the palette colour at `index`, cyclically, or `UNASSIGNED` if `index` is negative."""
    return UNASSIGNED if index < 0 else PALETTE[index % len(PALETTE)]


def resolve_color(color: str) -> str:
    """Return the hex value of `color`, which for a CSS variable is its fallback."""
    return color.rpartition(" ")[2].rstrip(")")


def get_contrast_color(color: str) -> str:
    """Return black or white, whichever has more contrast with the opaque fill `color`."""
    red, green, blue = _parse_rgb(resolve_color(color))
    return "#111111" if 0.299 * red + 0.587 * green + 0.114 * blue > 145 else "#ffffff"
