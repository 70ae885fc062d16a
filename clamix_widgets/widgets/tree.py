"""Ward's tree of the clusters, with a draggable cut."""

from collections.abc import Sequence

import ipywidgets

from ..charts.tree import build_tree_chart
from ..explain.merge_tree import MergeTree, get_partition
from ..explain.profile import ClusterProfile
from ..scene.primitives import Key, Scene
from .view import ProfileView


class ClusterTree(ProfileView):
    """A dendrogram of the current clusters. Moving the cut merges them in every linked view, from the counts alone.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        `width` in pixels, and `layout`.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> tree = cw.ClusterTree(cw.ClusterProfile(cw.datasets.load_cars(), "make"))
    >>> tree.cut(4)
    >>> len(tree.shown.clusters)
    4
    """

    title = "Tree"
    depends_on = ()

    _tree_profile: ClusterProfile | None = None
    _trees: list[MergeTree]

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return int((~profile.unassigned).sum()) > 2

    @property
    def n_clusters(self) -> int:
        """The number of clusters at the current cut, excluding unassigned rows."""
        return int((~self.shown.unassigned).sum())

    def cut(self, n_clusters: int) -> None:
        """Move the cut, which merges or separates clusters in every linked view.

        Parameters
        ----------
        n_clusters : int
            The number of clusters, from 1 to the number of leaves.
        """
        self.selection.segmentation = self.selection.segmentation._replace_merges(
            self._get_tree().cut(n_clusters)
        )

    def draw(self, width: float) -> Scene:
        return build_tree_chart(self.shown, self._get_tree(), width)

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        def list_choices() -> list[tuple[str, int]]:
            return [(str(n), n) for n in range(1, len(self._get_tree().leaves) + 1)]

        menu, refresh_menu = self._create_menu("cut into", list_choices, lambda: self.n_clusters, self.cut)
        self._observe_traits(self.selection, "segmentation", refresh_menu)
        self._observe_traits(self, "profile", refresh_menu)
        return [menu]

    def _handle_pick(self, key: Key) -> None:
        if isinstance(n_clusters := key.get("n_clusters"), int):
            self.cut(n_clusters)
        else:
            super()._handle_pick(key)

    def _is_active(self, key: Key) -> bool:
        return key["n_clusters"] == self.n_clusters if "n_clusters" in key else super()._is_active(key)

    def _get_tree(self) -> MergeTree:
        """Return the first cached tree that has the current clusters as a cut, or else build one on them."""
        if self.profile.unassigned.all():
            raise ValueError("Every row is unassigned, so the tree has no leaves.")
        if self._tree_profile is not self.profile:
            self._tree_profile, self._trees = self.profile, [MergeTree.from_profile(self.profile)]
        partition = get_partition(self.shown)
        if not any(tree.has_cut(partition) for tree in self._trees):
            self._trees.append(MergeTree.from_profile(self.shown))
        return next(tree for tree in self._trees if tree.has_cut(partition))
