"""Everything that determines one analysis in the dashboard."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from ..cluster.registry import get_method
from ..explain.editing import create_segmentation
from ..explain.profile import ClusterProfile
from ..explain.wording import format_count
from ..segmentation.segmentation import Segmentation
from .request import AnalysisRequest
from .table_sources import TableSource


class SegmentationFile(NamedTuple):
    name: str
    segmentation: Segmentation

    @classmethod
    def from_json(cls, name: str, content: str | bytes) -> Self:
        try:
            return cls(name, Segmentation.from_json(content))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error


@dataclass(frozen=True, eq=False)
class AnalysisSetup:
    """A table and the user's request for it. With a `segmentation_file`, the method is not used."""

    source: TableSource
    table: Any
    request: AnalysisRequest
    segmentation_file: SegmentationFile | None = None

    @property
    def description(self) -> str:
        """The origin of the clusters and the weights, for the toolbar."""
        origin = self.segmentation_file.name if self.segmentation_file else self.request.labels
        text = (
            f"method: {get_method(self.request.method).title}"
            if origin is None
            else f"clusters from {origin}"
        )
        return f"{text}, weighted by {self.request.weights}" if self.request.weights else text

    @property
    def status(self) -> str:
        """The progress message of the run."""
        is_fit = self.request.labels is None and self.segmentation_file is None
        return f"{'Clustering' if is_fit else 'Describing'} {format_count(len(self.table), 'rows')}…"

    def has_same_settings(self, other: Self) -> bool:
        """Return whether `other` gives the same analysis of the same table."""
        # `select_columns` converts the tuples of a request to lists, as JSON does.
        first, second = (each.request.select_columns(set(self.table.columns)) for each in (self, other))
        return (
            self.table is other.table
            and first == second
            and self.segmentation_file == other.segmentation_file
        )

    def with_segmentation(self, segmentation_file: SegmentationFile) -> Self:
        """Return a copy whose clusters come from `segmentation_file`, instead of the labels column or the method."""
        return replace(self, request=replace(self.request, labels=None), segmentation_file=segmentation_file)

    def follow_changes(self, segmentation: Segmentation, loaded_profile: ClusterProfile | None) -> Self:
        """Return a copy that gives the explorer's `segmentation`.

        `loaded_profile` has the clusters that were loaded in the explorer, if any, before their edits.
        """
        if self.segmentation_file is not None:
            return self.with_segmentation(self.segmentation_file._replace(segmentation=segmentation))
        if loaded_profile is None:
            return self
        loaded = create_segmentation(loaded_profile)
        if loaded.names or loaded.merges or loaded.base.splits:
            return self.with_segmentation(SegmentationFile("the opened file", segmentation))
        if self.request.labels is not None or not get_method(self.request.method).accepts_n_clusters:
            return self
        return replace(
            self, request=replace(self.request, n_clusters=int((~loaded_profile.unassigned).sum()))
        )
