"""The shadow plot: each cluster's shadow values, sorted."""

import numpy as np

from ..explain.distances.geometry import Geometry
from ..explain.wording import format_percent
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import BODY, FOREGROUND, GRID, MUTED, PANEL, SECONDARY, SMALL
from .frame import LegendEntry, draw_note, draw_pager, start_chart
from .network import format_node_tooltip, get_node_colors

SORTS = ("label", "shadow", "size")

_TITLE = "How well each cluster is separated"
_AXIS_WIDTH, _GAP, _HEADING_HEIGHT = 28, 12, 38
_MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH, _MAX_PANEL_ROWS = 92, 320, 5


def build_shadow_chart(geometry: Geometry, width: float, *, sort: str = "label", page: int = 0) -> Scene:
    """Build one panel per cluster, with its rows' shadow values in increasing order."""
    if len(geometry) < 2:
        canvas, top = start_chart(width, _TITLE)
        return canvas.scene(
            draw_note(
                canvas, top, "With one cluster there is nothing to compare: a shadow needs a second centre."
            )
        )
    profile, neighborhood, colors = geometry.profile, geometry.neighborhood_by_node, get_node_colors(geometry)
    sort_keys = {
        "label": geometry.cluster_indices,
        "shadow": neighborhood.mean_shadows,
        "size": -neighborhood.sizes,
    }
    curves = geometry.get_or_compute(build_shadow_chart, neighborhood.compute_shadow_curves)
    max_shadow = max(float(values.max()) for _, values in curves)
    axis_max = float(np.ceil(max_shadow * 4 - 1e-6) / 4) if max_shadow > 1 + 1e-9 else 1.0
    overall = np.average(neighborhood.mean_shadows, weights=neighborhood.sizes)

    unit = profile.unit_name.removesuffix("s")
    legend = [
        LegendEntry(
            f"each {unit}'s shadow, sorted: 0 at its centre, 1 on the border with the next",
            SECONDARY,
            opacity=0.45,
        ),
        LegendEntry(f"mean ({overall:.2f} overall)", FOREGROUND, "line"),
    ]
    legend += [LegendEntry("above 1: nearer to another centre", SECONDARY)] * (axis_max > 1)
    canvas, top = start_chart(width, _TITLE, legend)
    max_columns = max(1, int((width - _AXIS_WIDTH + _GAP) // (_MIN_PANEL_WIDTH + _GAP)))
    per_page = max_columns * _MAX_PANEL_ROWS
    top, page_slice = draw_pager(canvas, top, len(geometry), per_page, page, "clusters")
    top += 4
    nodes = np.argsort(sort_keys[sort], kind="stable")[page_slice].tolist()
    n_rows = -(-min(len(geometry), per_page) // max_columns)
    n_columns = -(-min(len(geometry), per_page) // n_rows)
    pitch = min((width - _AXIS_WIDTH + _GAP - 4) / n_columns, _MAX_PANEL_WIDTH)
    height = {1: 220, 2: 140}.get(n_rows, 90)
    ticks = np.arange(0, axis_max + 1e-9, 0.25 if height > 200 else 0.5)

    baseline, total = top, profile.sizes.sum()
    shares = profile.sizes.to_numpy()[geometry.cluster_indices] / total
    for panel_index, node in enumerate(nodes):
        row, column = divmod(panel_index, n_columns)
        x0, y0 = _AXIS_WIDTH + column * pitch, top + row * (height + _HEADING_HEIGHT + 16)
        x1, baseline = x0 + pitch - _GAP, y0 + _HEADING_HEIGHT + height
        ys = baseline - height * ticks / axis_max
        canvas.rects(x0, baseline - height, x1, baseline, PANEL)
        canvas.segments(x0, ys, x1, ys, GRID)
        for tick, y in zip(ticks, ys, strict=True) if column == 0 else ():
            canvas.text(x0 - 5, y, f"{tick:g}", SECONDARY, SMALL, align="end")

        edges, values = curves[node]
        xs = np.repeat(x0 + edges * (x1 - x0), 2)
        steps = np.concatenate([[0], np.repeat(values, 2), [0]])
        boundary_y, mean_y = (
            baseline - height * level / axis_max for level in (1, neighborhood.mean_shadows[node])
        )
        outline = baseline - height * steps / axis_max
        canvas.polygon(xs, outline, colors[node], 0.55)
        if values[-1] > 1 + 1e-9:
            canvas.polygon(xs, np.minimum(outline, boundary_y), colors[node])
        canvas.line(xs[1:-1], outline[1:-1], colors[node], 1.25)
        canvas.segments(x0, boundary_y, x1, boundary_y, SECONDARY if axis_max > 1 else MUTED, 1, dash=3)
        canvas.segments(x0, mean_y, x1, mean_y, FOREGROUND, 1.5)

        cluster, misassigned = geometry.clusters[node], neighborhood.misplaced[node]
        canvas.text(x0, y0 + 10, profile.format_title(cluster), FOREGROUND, BODY, bold=True, fit=x1 - x0)
        mean_text, share = f"mean {neighborhood.mean_shadows[node]:.2f}", format_percent(shares[node])
        if measure_text(f"{mean_text} · {share} of {profile.unit_name}", SMALL) <= x1 - x0:
            share += f" of {profile.unit_name}"
        canvas.text(x0, y0 + 25, mean_text, FOREGROUND, SMALL)
        canvas.text(x1, y0 + 25, share, SECONDARY, SMALL, align="end")
        tooltip = (
            f"{format_node_tooltip(geometry, node)}\nNearer to another centre: {format_percent(misassigned)}"
        )
        canvas.target(x0 - 3, y0, x1 + 3, baseline + 3, tooltip, {"cluster": cluster})
    return canvas.scene(
        draw_note(canvas, baseline + 10, f"The lower the shadows, the better. {geometry.format_note()}")
    )
