"""An empty presentation, from the user's template or the default one, and its slide layouts."""

import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pptx
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR
from pptx.exc import PythonPptxError
from pptx.util import Pt

from ...scene.theme import FONTS
from .shapes import Box

_DEFAULT_SIZE = 960, 540
_TITLE_TYPES = (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE)
_FOOTER_TYPES = (PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.SLIDE_NUMBER)
_TEMPLATE_EDITS = {
    # A .potx file differs from a .pptx file only in this content type, which python-pptx rejects.
    "[Content_Types].xml": (b"presentationml.template.main", b"presentationml.presentation.main"),
    # LibreOffice writes a nonstandard type, with which python-pptx would add a duplicate part.
    "_rels/.rels": (b"officedocument/2006/relationships/metadata", b"package/2006/relationships/metadata"),
}


class Deck:
    """A presentation without slides. `body` is the area between the title and the footer of a slide."""

    def __init__(self, template: str | os.PathLike[str] | None) -> None:
        self.has_template = template is not None
        self.presentation = (
            _create_default() if template is None else _open_template(Path(template).expanduser())
        )
        width, height = self.presentation.slide_width.pt, self.presentation.slide_height.pt
        layouts = [
            layout
            for master in self.presentation.slide_masters
            for layout in master.slide_layouts
            if (title := _find_title(layout)) is not None and title.height is not None
        ]
        if not layouts:
            raise ValueError(
                f"template={str(template)!r} has no slide layout with a title, such as Title Only."
            )

        def rank_layout(layout: Any) -> tuple[bool, int, float]:
            master_title = _find_title(layout.slide_master)
            is_low = _get_box(_find_title(layout)).bottom > height / 3
            return (
                is_low,
                len(_list_content_placeholders(layout)),
                _get_box(master_title).bottom if master_title else 0,
            )

        self._layout = min(layouts, key=rank_layout)
        self._cover_layout = next(
            (each for each in layouts if _find_subtitle(each) is not None), self._layout
        )
        title = _get_box(_find_title(self._layout))
        # If every layout has a low title, the slides move it to the top.
        self._title_box = None
        if title.bottom > height / 3:
            title = self._title_box = Box(0.05 * width, 0.04 * height, 0.9 * width, 0.16 * height)
        footers = [
            shape.top.pt
            for shape in (*self._layout.shapes, *self._layout.slide_master.shapes)
            if shape.top is not None and shape.top.pt > 0.8 * height
        ]
        margin, top = min(title.left, 0.2 * width), title.bottom + 10
        right = max(title.left + title.width, width - max(margin, 36))
        self.body = Box(margin, top, right - margin, min([height - 24, *footers]) - 4 - top)
        # The font sizes suit the default body; a template with a smaller one scales them.
        self.font_scale = (
            min(self.body.width / 880, self.body.height / 420) ** 0.5 * (height / _DEFAULT_SIZE[1]) ** 0.5
        )

    def add_slide(self, is_cover: bool = False) -> tuple[Any, Any]:
        """Add a slide without empty placeholders. Return it, and its subtitle placeholder if it is the cover."""
        slide = self.presentation.slides.add_slide(self._cover_layout if is_cover else self._layout)
        subtitle = _find_subtitle(slide) if is_cover else None
        for shape in _list_content_placeholders(slide):
            if shape != subtitle:
                shape.element.getparent().remove(shape.element)
        if self._title_box and subtitle is None:
            title = slide.shapes.title
            title.left, title.top, title.width, title.height = self._title_box.to_lengths()
        return slide, subtitle

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        self.presentation.save(buffer)
        return buffer.getvalue()


def _get_box(shape: Any) -> Box:
    return Box(shape.left.pt, shape.top.pt, shape.width.pt, shape.height.pt)


def _find_title(layout: Any) -> Any:
    return next(
        (shape for shape in layout.placeholders if shape.placeholder_format.type in _TITLE_TYPES), None
    )


def _find_subtitle(layout: Any) -> Any:
    return next(
        (each for each in layout.placeholders if each.placeholder_format.type == PP_PLACEHOLDER.SUBTITLE),
        None,
    )


def _list_content_placeholders(layout: Any) -> list[Any]:
    return [
        shape
        for shape in layout.placeholders
        if shape.placeholder_format.type not in _TITLE_TYPES + _FOOTER_TYPES
    ]


def _load_edited(file: Path | io.BytesIO, edits: Mapping[str, tuple[bytes, bytes]]) -> Any:
    """Load a presentation, after the replacements `edits`, by part name, which python-pptx cannot make."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content.replace(*edits[name]) if name in edits else content)
    return pptx.Presentation(buffer)


def _create_default() -> Any:
    """Widen python-pptx's own 4:3 template to 16:9, with a compact title on the left."""
    buffer = io.BytesIO()
    pptx.Presentation().save(buffer)
    presentation = _load_edited(buffer, {"ppt/theme/theme1.xml": (b"Calibri", FONTS[0].encode())})
    factor = Pt(_DEFAULT_SIZE[0]) / presentation.slide_width
    presentation.slide_width, presentation.slide_height = map(Pt, _DEFAULT_SIZE)
    master = presentation.slide_master
    for part in (master, *master.slide_layouts):
        for position in part.element.xpath("./p:cSld/p:spTree/p:sp/p:spPr/a:xfrm/*"):
            attribute = "x" if "x" in position.attrib else "cx"
            position.set(attribute, str(round(int(position.get(attribute)) * factor)))
    title = _find_title(master)
    title.left, title.top, title.width, title.height = map(Pt, (40, 20, 880, 52))
    title.text_frame.vertical_anchor, title.text_frame.margin_left = MSO_ANCHOR.BOTTOM, 0
    (style,) = master.element.xpath("./p:txStyles/p:titleStyle/a:lvl1pPr")
    style.set("algn", "l")
    style[-1].attrib.update({"sz": "2800", "b": "1"})
    cover_title, subtitle = list(master.slide_layouts[0].placeholders)[:2]
    for shape, top, height in ((cover_title, 140, 130), (subtitle, 280, 120)):
        shape.left, shape.top, shape.width, shape.height = map(Pt, (80, top, 800, height))
    subtitle.text_frame.margin_left = 0
    subtitle.element.xpath(".//a:lvl1pPr")[0].set("algn", "l")
    subtitle.element.xpath(".//a:lvl1pPr//a:tint")[0].set("val", "95000")
    return presentation


def _open_template(path: Path) -> Any:
    """Open a .pptx or .potx file, and delete its slides."""
    try:
        presentation = _load_edited(path, _TEMPLATE_EDITS)
    except (zipfile.BadZipFile, PythonPptxError, KeyError, SyntaxError, ValueError) as error:
        raise ValueError(f"template={str(path)!r} is not a .pptx or .potx file.") from error
    root = presentation.element
    for slide_id in root.xpath("./p:sldIdLst/*"):
        slide_id.getparent().remove(slide_id)
        presentation.part.drop_rel(slide_id.rId)
    # Sections and custom shows refer to the deleted slides.
    for element in root.xpath("./p:custShowLst | ./p:extLst/p:ext[*[local-name() = 'sectionLst']]"):
        element.getparent().remove(element)
    return presentation
