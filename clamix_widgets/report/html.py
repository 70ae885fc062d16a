"""The HTML report: one self-contained file that makes no network request."""

import base64
import hashlib
from collections.abc import Container, Hashable
from itertools import islice
from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup

from ..explain.wording import format_count, format_percent
from ..render.svg import to_svg
from ..scene.primitives import Key, Scene
from . import figures
from .arrow_cells import to_text
from .contents import ClusterSection, ReportContents
from .rows import ExportTable, build_labeled_table, check_table_size

MAX_ROWS, MAX_CELLS = 50_000, 1_000_000
# The size budget for distribution charts, shared by all clusters. Each gets at least one printed page.
_MAX_DISTRIBUTION_BYTES = 1_300_000
_MAX_DISTRIBUTIONS = 40
# A phone shows the summary charts at half their width. With more clusters, it scrolls the wide ones.
_MAX_NARROW_CLUSTERS = 7
_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def render_html(contents: ReportContents) -> bytes:
    """Render `contents` as the bytes of an HTML file."""
    profile = contents.profile
    table = None
    if contents.includes_rows:
        check_table_size((profile.n_rows, len(profile.source.columns)), "an HTML report", MAX_ROWS, MAX_CELLS)
        table = build_labeled_table(profile)
    # The page refers to clusters and variables by index, so that no text from the data is an identifier.
    variable_indices = {variable.name: index for index, variable in enumerate(profile.variables)}

    def render_svg(scene: Scene, linked_variables: Container[Hashable] = variable_indices) -> Markup:
        def get_link_attributes(key: Key) -> dict[str, str]:
            links = (
                {"data-cluster": str(profile.get_cluster_index(key["cluster"]))} if "cluster" in key else {}
            )
            if "variable" in key and key["variable"] in linked_variables:
                links["data-variable"] = str(variable_indices[key["variable"]])
            return links

        return Markup(to_svg(scene, get_link_attributes))

    def render_distributions(section: ClusterSection) -> dict[Hashable, Markup]:
        charts, remaining_bytes = {}, _MAX_DISTRIBUTION_BYTES / len(profile.clusters)
        for name, scene in islice(figures.iter_distribution_charts(contents, section), _MAX_DISTRIBUTIONS):
            charts[name] = render_svg(scene)
            remaining_bytes -= len(charts[name].encode("utf-8", "replace"))
            if remaining_bytes < 0 and len(charts) >= figures.DISTRIBUTIONS_PER_PAGE:
                break
        return charts

    has_narrow_charts = len(profile.clusters) <= _MAX_NARROW_CLUSTERS
    narrow_charts = figures.build_summary_charts(contents, figures.HALF_WIDTH) if has_narrow_charts else []
    script = (_TEMPLATE_DIRECTORY / "report.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.j2").render(
        contents=contents,
        summary_charts=map(render_svg, figures.build_summary_charts(contents)),
        narrow_charts=[render_svg(scene) for scene in narrow_charts],
        render_specificity=lambda section, linked_variables: render_svg(
            figures.build_section_specificity_chart(contents, section), linked_variables
        ),
        render_distributions=render_distributions,
        visible_count=figures.DISTRIBUTIONS_PER_PAGE,
        variable_indices=variable_indices,
        rows=None if table is None else _group_rows_by_cluster(contents, table),
        format_count=format_count,
        format_percent=format_percent,
        style=Markup((_TEMPLATE_DIRECTORY / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode("utf-8", "replace")


def _group_rows_by_cluster(contents: ReportContents, table: ExportTable) -> dict[str, object]:
    cells = np.column_stack([to_text(column.cells).fill_null("").to_numpy(False) for column in table.columns])
    return {
        "header": [column.header for column in table.columns],
        "cells": [cells[table.cluster_codes == index] for index in range(len(contents.profile.clusters))],
    }
