"""The items of an explorer's Export menu."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable
from functools import partial

from ..explain.editing import create_segmentation, get_root_profile, relabel_with_segmentation
from ..explain.profile import ClusterProfile
from ..explain.stored_edits import compute_edit_key, format_edits_as_code
from ..segmentation.segmentation import Segmentation
from .export import ClipboardText, DownloadFile, FileOpener, MenuAction
from .selection import Selection
from .view import FIGURE_FORMATS, View
lazy from ..render.matplotlib_axes import to_bytes
lazy from ..report.export import render_report, render_table

_REPORT_SUFFIXES = {
    "Report (HTML)": ".html",
    "Report (PDF)": ".pdf",
    "Slides (PowerPoint)": ".pptx",
    "Tables (Excel)": ".xlsx",
}
_TABLE_SUFFIXES = {
    "Data with clusters (CSV)": ".csv",
    "Data with clusters (Excel)": ".xlsx",
    "Data with clusters (Parquet)": ".parquet",
}


def build_export_sections(
    selection: Selection, title: str | None, list_views: Callable[[], Iterable[View]], can_recluster: bool
) -> dict[str, dict[str, MenuAction]]:
    """Build the `sections` of an `ExportMenu`. `title` heads the reports, and `list_views` gives the figures."""
    initial_profile = selection._get_base_profile()
    return {
        "Results": {
            **{
                label: partial(_export_report, selection, suffix, title)
                for label, suffix in _REPORT_SUFFIXES.items()
            },
            "Figures on screen (ZIP)": lambda: export_figures(list_views()),
        },
        "Rows": {
            label: partial(_export_table, selection, suffix) for label, suffix in _TABLE_SUFFIXES.items()
        },
        "Segmentation": {
            "Save segmentation (JSON)": lambda: DownloadFile(
                "segmentation.json", selection.segmentation.to_json().encode()
            ),
            "Open segmentation…": FileOpener(
                ".json", partial(_open_segmentation, selection, initial_profile)
            ),
            "Copy as code": partial(_export_code, selection, initial_profile, can_recluster),
        },
    }


def export_figures(views: Iterable[View]) -> DownloadFile:
    """Render each of `views` in every figure format, as one ZIP file."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for view in views:
            scene, stem = view.scene(), re.sub(r"\W+", "-", view.title.lower()).strip("-")
            for file_format in FIGURE_FORMATS:
                archive.writestr(f"{stem}.{file_format}", to_bytes(scene, file_format))
    return DownloadFile("figures.zip", buffer.getvalue())


def _export_report(selection: Selection, suffix: str, title: str | None) -> DownloadFile:
    profile = selection._get_profile(selection.segmentation)
    return DownloadFile(
        f"clusters{suffix}", render_report(profile, suffix, against=selection.against, title=title)
    )


def _export_table(selection: Selection, suffix: str) -> DownloadFile:
    table = render_table(selection._get_profile(selection.segmentation), suffix)
    return DownloadFile(f"data-with-clusters{suffix}", table.content, table.note)


def _export_code(selection: Selection, initial_profile: ClusterProfile, can_recluster: bool) -> ClipboardText:
    profile = selection._get_base_profile()
    lines = [format_edits_as_code(profile, selection.segmentation)]
    if compute_edit_key(profile) != compute_edit_key(initial_profile):
        cluster_count = int((~get_root_profile(profile).unassigned).sum())
        comment = f"# First load the same {cluster_count} clusters, by setting explorer.selection.solution."
        lines.insert(0, f"explorer.recluster({cluster_count})" if can_recluster else comment)
    return ClipboardText("\n".join(filter(None, lines)) or "# No cluster has been renamed, merged or split.")


def _open_segmentation(selection: Selection, initial_profile: ClusterProfile, content: bytes) -> None:
    profile = relabel_with_segmentation(initial_profile, Segmentation.from_json(content))
    selection._load_segmentation(profile, create_segmentation(profile))
