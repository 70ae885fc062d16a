"""The analyses that the browser stores for the dashboard: settings and edits, but no rows."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from ..explain.stored_edits import compute_edit_key, export_edits
from ..explain.wording import format_list
from ..widgets.explorer import Explorer
from .analysis_setup import AnalysisSetup
from .request import AnalysisRequest
from .table_sources import TableSource

_FORMAT_VERSION = 1
# A browser stores about 5 MB for each origin.
_MAX_ANALYSES = 40
_MAX_LISTED_NAMES = 4


@dataclass(frozen=True)
class SavedAnalysis:
    """One item in the browser's storage.

    `launch_key` identifies the arguments of the command that was running, and `edit_key` the unedited
    clusters. `segmentation_json` is empty if there are no `edits` and `request` alone gives the clusters.
    """

    source: TableSource
    columns: list[str]
    request: AnalysisRequest
    launch_key: str
    edit_key: str
    edits: dict[str, Any] | None
    segmentation_name: str
    segmentation_json: str
    summary: str
    timestamp: float

    @classmethod
    def from_explorer(
        cls, explorer: Explorer, setup: AnalysisSetup, launch_key: str, is_refittable: bool
    ) -> Self:
        """Record the state of `explorer`. `is_refittable` is whether `setup` is known to give its clusters."""
        profile, segmentation = explorer.selection._get_base_profile(), explorer.segmentation
        edits = export_edits(profile, segmentation)
        names = list(map(explorer.profile.name, explorer.profile.clusters))
        remainder = [f"{len(names) - _MAX_LISTED_NAMES} more"] * (len(names) > _MAX_LISTED_NAMES)
        return cls(
            replace(setup.source, content=b""),
            list(setup.table.columns),
            setup.request,
            launch_key,
            compute_edit_key(profile),
            edits,
            setup.segmentation_file.name if setup.segmentation_file else "",
            segmentation.to_json() if edits or setup.segmentation_file or not is_refittable else "",
            f"{setup.source.name}, {setup.description}: {format_list(names[:_MAX_LISTED_NAMES] + remainder)}",
            time.time(),
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        if fields.pop("format_version") != _FORMAT_VERSION:
            raise ValueError(f"format_version must be {_FORMAT_VERSION}.")
        source, request = TableSource(**fields["source"]), AnalysisRequest(**fields["request"])
        return cls(**fields | {"source": source, "request": request})

    def to_json(self) -> str:
        fields = dataclasses.asdict(self)
        del fields["source"]["content"]
        return json.dumps({"format_version": _FORMAT_VERSION, **fields})

    @property
    def key(self) -> str:
        """The storage key. A table has one item for each edited clustering, and one for its last unedited run."""
        return _compute_digest(
            [self.source.key, [self.edit_key, self.segmentation_name] if self.edits else None]
        )


class SavedAnalyses:
    """The kernel's copy of the browser's storage. `launch_arguments` are those that started the dashboard."""

    def __init__(self, launch_arguments: Any = None) -> None:
        self.launch_key = _compute_digest(launch_arguments)
        self._analysis_by_key: dict[str, SavedAnalysis] = {}

    def __getitem__(self, key: str) -> SavedAnalysis:
        return self._analysis_by_key[key]

    def load_items(self, texts: Iterable[str]) -> None:
        """Add the items of the browser's storage. Damaged items, and those of other versions, are skipped."""
        for text in texts:
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                analysis = SavedAnalysis.from_json(text)
                if analysis.timestamp > self._analysis_by_key.setdefault(analysis.key, analysis).timestamp:
                    self._analysis_by_key[analysis.key] = analysis

    def add_analysis(self, analysis: SavedAnalysis, previous: SavedAnalysis | None) -> dict[str, Any]:
        """Add `analysis`, an edit of `previous` if that is given, and return the update of the browser's storage."""
        self._analysis_by_key[analysis.key] = analysis
        # Edited analyses are evicted last.
        others = sorted(self._list_latest_first()[1:], key=lambda other: other.edits is None)
        removed_keys = [other.key for other in others[_MAX_ANALYSES - 1 :]]
        if previous and previous.edit_key == analysis.edit_key and previous.key != analysis.key:
            removed_keys.append(previous.key)
        for key in removed_keys:
            self._analysis_by_key.pop(key, None)
        return {"key": analysis.key, "text": analysis.to_json(), "removed_keys": removed_keys}

    def find_resumable(self, tab_key: str | None, has_named_file: bool) -> SavedAnalysis | None:
        """Find the last analysis of this tab, or else of a command with the same arguments."""
        candidates = [each for each in self._list_latest_first() if each.launch_key == self.launch_key]
        tab_analyses = [each for each in candidates if each.key == tab_key]
        # A command that names a file opens on that file, whatever was opened later.
        others = [each for each in candidates if each.source.kind == "path" or not has_named_file]
        return next(iter(tab_analyses + others), None)

    def list_versions(self, source: TableSource) -> list[SavedAnalysis]:
        """List the analyses of `source`, latest first, and then those of other files with its name."""
        analyses = self._list_latest_first()
        matches = [
            each for each in analyses if source.key == each.source.key or source.name == each.source.name
        ]
        return sorted(matches, key=lambda each: each.source.key != source.key)

    def list_edited(self, source_keys: Container[str]) -> list[SavedAnalysis]:
        """List the analyses with edits, latest first, except those of named files that are not in `source_keys`."""
        return [
            each
            for each in self._list_latest_first()
            if each.edits and (each.source.kind != "path" or each.source.key in source_keys)
        ]

    def _list_latest_first(self) -> list[SavedAnalysis]:
        return sorted(self._analysis_by_key.values(), key=lambda analysis: -analysis.timestamp)


def _compute_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
