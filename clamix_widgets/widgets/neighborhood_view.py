"""The base class of the views that use distances from rows to cluster centres."""

from typing import ClassVar

import traitlets

from ..explain.distances.geometry import Geometry
from ..explain.distances.space_selection import SPACES
from ..explain.profile import ClusterProfile
from ..scene.primitives import Key
from .view import ProfileView


class NeighborhoodView(ProfileView):
    """A view of distances. They are cached per profile, so only the first such view reads the rows.

    Attributes
    ----------
    space : {"auto", "standardized", "raw", "categories"}
        The space in which distances are measured. "auto" is the model's metric, or else the space that best
        reproduces the labels.
    """

    depends_on: ClassVar[tuple[str, ...]] = ("cluster",)
    _min_clusters = 1

    space = traitlets.Enum(SPACES, "auto")

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return int((~profile.unassigned).sum()) >= cls._min_clusters

    @property
    def _geometry(self) -> Geometry:
        return Geometry(self.shown, self.space)

    def _handle_pick(self, key: Key) -> None:
        """Compare the two clusters of an edge, until the next click on a cluster in any view."""
        if "against" in key:
            self.selection._compare_pair(key["cluster"], key["against"])
        else:
            super()._handle_pick(key)
