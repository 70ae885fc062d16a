"""The parts of a split cluster, compared with their parent."""

from ..charts.frame import draw_note, start_chart
from ..charts.palette import inherit_palette_indices
from ..explain.profile import ClusterProfile
from ..explain.splitting import build_parent_profile
from ..explain.wording import format_count
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from .barchart import ClusterBarchart


class PartsChart(ClusterBarchart):
    """The barcharts of the rows of one split cluster: the selected cluster's parent, or else the last one split."""

    title = "Parts"
    depends_on = ("cluster", "against")

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        # Splits belong to the segmentation, so `Tabs` decides.
        return False

    @property
    def shown(self) -> ClusterProfile:
        """The profile of the parent's rows, or of all rows if this table has none of a split cluster."""
        segmentation = self.selection.segmentation
        return self.selection._apply_segmentation(self._get_parent_profile() or self.profile, segmentation)

    def draw(self, width: float) -> Scene:
        if self._get_parent_profile() is None:
            canvas, top = start_chart(width, self.title)
            return canvas.scene(draw_note(canvas, top, "No row belongs to a cluster that was split."))
        scene, shown = super().draw(width), self.shown
        canvas = Canvas(width, scene.title)
        rows = format_count(shown.n_rows, shown.unit_name)
        top = draw_note(canvas, 0, f"Only the cluster that was split is shown: “all” is its {rows}.") + 4
        canvas.add_scene(scene, 0, top)
        return canvas.scene(top + scene.height)

    def _get_parent_profile(self) -> ClusterProfile | None:
        profile, segmentation = self.selection._get_base_profile(), self.selection.segmentation
        parent = build_parent_profile(profile, segmentation, self.selection.cluster)
        if parent := parent or build_parent_profile(profile, segmentation):
            inherit_palette_indices(parent, profile)
        return parent
