"""The result of a subspace search: the ranked list, one subspace's grid, and descriptions of its clusters."""

from collections.abc import Hashable, Sequence

from ..explain.profile import ClusterProfile
from ..explain.subspace_plane import SubspaceGrid
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import wrap_text
from ..scene.theme import SECONDARY, SMALL, UNASSIGNED, get_palette_color
from .frame import LINE_HEIGHT, cluster_colors, draw_note
from .subspace_grid import ClusterStyle, build_subspace_grid_chart
from .subspace_list import build_subspace_list_chart, format_lift
lazy from ..cluster.subspaces.cluster import SubspaceCluster
lazy from ..cluster.subspaces.search import SubspaceSearch

TITLE = "Subspaces and their dense units"
_MIN_TWO_COLUMN_WIDTH, _GAP = 720, 28
_MAX_OUTLINED, _MAX_DESCRIBED = 30, 6


def build_subspaces_chart(
    search: SubspaceSearch,
    profile: ClusterProfile,
    grid: SubspaceGrid | None,
    pair: tuple[Hashable, Hashable] | None,
    width: float,
    *,
    page: int = 0,
    selected: Hashable = None,
) -> Scene:
    """Build the `grid` of one subspace on the columns `pair`, beside or below the list of subspaces.

    If `profile` was built from `search`, clusters use its names and colours and are clickable.
    """
    canvas = Canvas(width, TITLE)
    is_two_column = width >= _MIN_TWO_COLUMN_WIDTH
    list_width = min(0.42 * width, 520) if is_two_column else width
    list_scene = build_subspace_list_chart(search.scores_, list_width, page, grid.names if grid else None)
    canvas.add_scene(list_scene, 0, 0)
    if grid is None:
        return canvas.scene(list_scene.height)
    labels = [label for label, cluster in enumerate(search.clusters_) if cluster.subspace == grid.names]
    n_clusters, style_by_label = len(labels), _get_cluster_styles(search, profile, selected)
    # Move the selected cluster to the last described index if it would otherwise not be described.
    if undescribed := [
        label
        for label in labels[_MAX_DESCRIBED:]
        if label in style_by_label and style_by_label[label].selected
    ]:
        labels.remove(undescribed[0])
        labels.insert(_MAX_DESCRIBED - 1, undescribed[0])
    clusters = [search.clusters_[label] for label in labels[:_MAX_OUTLINED]]
    unlabeled = ClusterStyle("Unlabelled cluster", UNASSIGNED, None)
    styles = [style_by_label.get(label, unlabeled) for label in labels[:_MAX_OUTLINED]]
    density = search.focus_[1] if search.focus_ else grid.default_density
    plane = grid.build_plane(*(pair or grid.most_dependent_pair), density, clusters)
    x, y = (list_scene.width + _GAP, 0.0) if is_two_column else (0.0, list_scene.height + 14)
    grid_scene = build_subspace_grid_chart(grid, plane, styles, density, width - x)
    canvas.add_scene(grid_scene, x, y)
    bottom = max(list_scene.height, y + grid_scene.height) + 8
    bottom = _draw_descriptions(canvas, bottom, clusters, styles)
    if n_clusters > _MAX_DESCRIBED:
        note = f"Of {n_clusters:,} clusters, {len(styles)} are outlined and {_MAX_DESCRIBED} described."
        bottom = draw_note(canvas, bottom, note)
    return canvas.scene(bottom)


def _get_cluster_styles(
    search: SubspaceSearch, profile: ClusterProfile, selected: Hashable
) -> dict[Hashable, ClusterStyle]:
    """Return the style of each cluster that occurs in `search.labels_`."""
    style_by_label: dict[Hashable, ClusterStyle] = {
        label: ClusterStyle(f"Cluster {label}", get_palette_color(label), None)
        for label in range(search.n_clusters_)
    }
    if profile.adapter is not None and profile.adapter.subspace_search is search:
        for cluster, color in zip(profile.clusters, cluster_colors(profile), strict=True):
            style = ClusterStyle(
                profile.format_title(cluster), color, {"cluster": cluster}, cluster == selected
            )
            style_by_label |= dict.fromkeys(profile.get_original_labels(cluster), style)
    return style_by_label


def _draw_descriptions(
    canvas: Canvas, top: float, clusters: Sequence[SubspaceCluster], styles: Sequence[ClusterStyle]
) -> float:
    if not clusters:
        return draw_note(
            canvas, top, "No cluster stands out here at this threshold. Drag the slider to try another."
        )
    # Merged clusters share a style, and are described together.
    described: dict[object, tuple[ClusterStyle, list[SubspaceCluster]]] = {}
    for index, (cluster, style) in enumerate(zip(clusters, styles, strict=True)):
        described.setdefault(style.title if style.key else index, (style, []))[1].append(cluster)
    for style, parts in list(described.values())[:_MAX_DESCRIBED]:
        brief = "; or ".join(part.brief for part in parts)
        lines = wrap_text(brief, canvas.width - 174, max_lines=3)
        scores_text = f"{format_percent(sum(part.share for part in parts))} of rows, " + (
            f"lift {format_lift(parts[0].lift)}" if len(parts) == 1 else f"{len(parts)} regions"
        )
        unit_count = sum(len(part.units) for part in parts)
        canvas.rects(5, top + 5, 17, top + 17, style.color)
        canvas.text(23, top + 11, style.title, bold=True, fit=138)
        canvas.text(23, top + 26, scores_text, SECONDARY, SMALL)
        canvas.text_lines(168, top + 11, lines, LINE_HEIGHT)
        bottom = top + max(len(lines), 2) * LINE_HEIGHT + 5
        tooltip = f"{style.title}\n{format_count(unit_count, 'dense units')}, {scores_text}\n{brief}"
        canvas.target(0, top, canvas.width, bottom, tooltip, style.key)
        top = bottom + 1
    return top
