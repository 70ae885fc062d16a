"""Write docs/api.md from the signatures and docstrings of the public API."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import clamix_widgets as cw

from .public_api import (
    PROPERTY_TYPES,
    get_return_annotation,
    get_signature,
    is_exported,
    iter_members,
    list_public_objects,
)

API_PAGE = Path(__file__).parent.parent / "docs" / "api.md"
SECTION_BY_PACKAGE = {
    "widgets": "Widgets",
    "explain": "Explanations",
    "segmentation": "Segmentations",
    "cluster": "Estimators",
    "core": "Estimators",
    "tables": "Tables, files and reports",
    "io": "Tables, files and reports",
    "report": "Tables, files and reports",
    "datasets": "Data sets",
}
RETURNED_TYPES_SECTION = "Returned types"


def render_api_page() -> str:
    items = sorted(list_public_objects(), key=lambda item: (item is not cw.explore, item.__name__.lower()))
    paragraphs = [
        "# API",
        "Generated from the docstrings by `make docs`. Every view has the methods of `Drawable`.",
    ]
    for section in dict.fromkeys([*SECTION_BY_PACKAGE.values(), RETURNED_TYPES_SECTION]):
        section_items = [item for item in items if _get_section(item) == section]
        links = " · ".join(f"[{item.__name__}](#{item.__name__.lower()})" for item in section_items)
        paragraphs += [f"## {section}", links]
        paragraphs += [paragraph for item in section_items for paragraph in _render_entry(item)]
    return "\n\n".join(paragraphs) + "\n"


def _get_section(item: Any) -> str:
    package = item.__module__.split(".")[1]
    return (
        SECTION_BY_PACKAGE[package] if is_exported(item) or package == "widgets" else RETURNED_TYPES_SECTION
    )


def _render_entry(item: Any) -> Iterator[str]:
    yield f"### {item.__name__}"
    if is_exported(item):
        yield f"`{_format_signature(item.__name__, item)}`"
    yield from _render_docstring(item)
    for name, member in iter_members(item) if inspect.isclass(item) else ():
        yield f"#### `.{_format_signature(name, member)}`"
        yield from _render_docstring(member)


def _format_signature(name: str, item: Any) -> str:
    return_type = get_return_annotation(item)
    if isinstance(item, PROPERTY_TYPES):
        return f"{name}: {return_type}"
    signature = get_signature(item).replace(return_annotation=inspect.Signature.empty)
    text = name + signature.format(quote_annotation_strings=False)
    # A function as a default would print its address, which changes from run to run.
    text = re.sub(r"<(?:built-in )?function (\w+)[^>]*>", r"\1", text)
    return text if inspect.isclass(item) else f"{text} -> {return_type}"


def _render_docstring(item: Any) -> Iterator[str]:
    """Yield the Markdown paragraphs of a numpydoc docstring."""
    summary, *sections = re.split(r"\n\n(\w[\w ]+)\n-{3,}\n", inspect.getdoc(item) or "")
    yield summary
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading == "Examples":
            yield f"```pycon\n{body}\n```"
        elif heading in ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns"):
            yield f"{heading}:"
            yield "\n".join(map(_render_field, re.split(r"\n(?=\S)", body)))
        else:
            yield body


def _render_field(text: str) -> str:
    header, *description = map(str.strip, text.strip().splitlines())
    name, _, type_text = header.partition(" : ")
    return f"- `{name}`{f' ({type_text})' * bool(type_text)}{': ' * bool(description)}{' '.join(description)}"


if __name__ == "__main__":
    API_PAGE.write_text(render_api_page(), encoding="utf-8")
