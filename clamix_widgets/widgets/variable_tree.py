"""The dendrogram of variables."""

from ..charts.variable_tree import MAX_LEAVES, build_variable_tree_chart
from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from .view import ProfileView


class VariableTree(ProfileView):
    """The tree that orders the barcharts' variables. A click on a leaf selects its variable.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        `width` in pixels, and `layout`.
    """

    title = "Variables"
    depends_on = ()

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return 2 < len(profile.bars().labels) <= MAX_LEAVES

    def draw(self, width: float) -> Scene:
        return build_variable_tree_chart(self.profile, width)
