"""The state that views share."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import traitlets

from ..core.caching import get_or_compute
from ..explain.comparison import ClusterReference
from ..explain.editing import apply_segmentation, create_segmentation, find_previous_name
from ..explain.profile import ClusterProfile
from ..explain.stored_edits import compute_edit_key, transfer_edits
from ..segmentation.base_clustering import BaseClustering
from ..segmentation.segmentation import REFERENCES, Segmentation
from .history import EditHistory
from .lifetime import WidgetGroup

SORT_ORDERS = ("adjusted", "raw", "name", "table")
_CHOICE_TRAITS = ("cluster", "variable", "against")


class Selection(traitlets.HasTraits):
    """The state that links views: each of them writes to it and observes it.

    Parameters
    ----------
    **traits : dict
        Initial values of the attributes.

    Attributes
    ----------
    cluster : cluster label
        The selected cluster.
    variable : column name
        The selected variable. Until it is set, or after it is set to None, it is the selected cluster's most
        specific variable.
    against : {"all", "rest"} or cluster label
        The reference group.
    sort : {"adjusted", "raw", "name", "table"}
        The order of the specificity bars.
    reverse : bool
        Whether that order is reversed.
    segmentation : Segmentation
        The current clustering with its merges and names; None until the selection is passed to a view.
        `merge`, `rename`, `undo` and `redo` replace it. Assigning another segmentation of the same clustering
        is an edit that can be undone.
    solution : labels or fitted estimator
        Another clustering of the same table, which an explorer loads.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> profile = cw.ClusterProfile(cw.datasets.load_cars(), "body-style")
    >>> selection = cw.Selection(cluster="hardtop")
    >>> chart = cw.SpecificityChart(profile, selection=selection)
    >>> selection.merge(["hardtop", "convertible"], "sporty")
    >>> selection.cluster
    'sporty'
    """

    cluster: Any = traitlets.Any()
    variable: Any = traitlets.Any()
    against: Any = traitlets.Any("all")
    sort = traitlets.Enum(SORT_ORDERS, "adjusted")
    reverse = traitlets.Bool(False)
    segmentation: Any = traitlets.Instance(Segmentation, allow_none=True)
    solution: Any = traitlets.Any()

    def __init__(self, **traits: Any) -> None:
        self._history = EditHistory()
        # A segmentation holds no counts, so each clustering in the history has its profile here.
        self._base_profiles: WeakKeyDictionary[BaseClustering, ClusterProfile] = WeakKeyDictionary()
        # One entry for each open view. A label or variable is valid if any of them has it.
        self._view_profiles: list[ClusterProfile] = []
        self._merged_profiles: dict[tuple[ClusterProfile, Segmentation], ClusterProfile] = {}
        self._is_variable_automatic = True
        self._reference_before_pair: Hashable | None = None
        self._widget_group = WidgetGroup()
        # The dashboard replaces this, so that the errors of linked views use the terms of its form.
        self._reword_error: Callable[[str], str] = str
        # Called after any linked view has drawn.
        self._draw_listeners: list[Callable[[], None]] = []
        super().__init__()
        self.update(traits)

    def __setattr__(self, name: str, value: Any) -> None:
        # These traits depend on each other, so observers must see them change atomically.
        if name in (*_CHOICE_TRAITS, "segmentation"):
            self.update({name: value})
        else:
            super().__setattr__(name, value)

    def update(self, values: Mapping[str, Any]) -> None:
        """Set several traits atomically, so that views redraw once.

        Parameters
        ----------
        values : mapping of {str: object}
            New values by trait name.
        """
        check_option_names("Selection", values, self.trait_names())
        values, segmentation = dict(values), self.segmentation
        if values.keys() & {"cluster", "against"} and self._reference_before_pair is not None:
            values.setdefault("against", self._reference_before_pair)
            self._reference_before_pair = None
        if "segmentation" in values:
            segmentation = self._validate_segmentation(values.pop("segmentation"))
        for name in values.keys() & _CHOICE_TRAITS:
            values[name] = self._resolve_choice(name, values[name], segmentation)
        if "variable" in values:
            self._is_variable_automatic = values["variable"] is None
        if segmentation != self.segmentation:
            self._history.record_edit(self.segmentation, segmentation)
        self._commit(segmentation, values)

    def merge(self, clusters: Iterable[Hashable], name: Hashable | None = None) -> None:
        """Merge clusters into one in every linked view.

        Parameters
        ----------
        clusters : iterable of cluster labels
            The current labels of the clusters to merge.
        name : label, optional
            The label of the result. By default the members' names are joined, as in "Families+Luxury".
        """
        self.segmentation = self._require_segmentation().merge(clusters, name)

    def rename(self, cluster: Hashable, name: Hashable) -> None:
        """Change the label of a cluster in every linked view.

        Parameters
        ----------
        cluster : cluster label
            The current label.
        name : label
            The new label, as in `Segmentation.rename`.
        """
        self.segmentation = self._require_segmentation().rename(cluster, name)

    def undo(self) -> None:
        """Revert the last merge, rename, split, cut or change of clustering, if there is one."""
        if self.can_undo:
            self._move_in_history(is_undo=True)

    def redo(self) -> None:
        """Reapply the last edit that `undo` reverted, unless another edit has been made since."""
        if self.can_redo:
            self._move_in_history(is_undo=False)

    @property
    def can_undo(self) -> bool:
        """Whether there is an edit to undo."""
        return bool(self._history.undo_stack)

    @property
    def can_redo(self) -> bool:
        """Whether there is an edit to redo."""
        return bool(self._history.redo_stack)

    @property
    def has_names(self) -> bool:
        """Whether a cluster has been renamed, in this clustering or an earlier one."""
        return any(segmentation.names for segmentation in self._list_history())

    def _compare_pair(self, cluster: Hashable, against: Hashable) -> None:
        """Compare two clusters until `cluster` or `against` is next set."""
        previous = self._reference_before_pair or (self.against if self.against in REFERENCES else "all")
        self.update({"cluster": cluster, "against": against})
        self._reference_before_pair = previous

    def _initialize(self, profile: ClusterProfile) -> None:
        """Take the clustering and the default choices from `profile`, unless there is a clustering already."""
        if self.segmentation is None:
            segmentation = self._register_profile(profile)
            choices = {
                name: self._resolve_choice(name, getattr(self, name), segmentation) for name in _CHOICE_TRAITS
            }
            self._commit(segmentation, choices)

    def _replace_view_profile(self, old: object, new: object) -> None:
        """Record that a view opened (`old` is None), closed (`new` is None) or changed its profile."""
        if isinstance(new, ClusterProfile):
            self._initialize(new)
            self._view_profiles.append(new)
        if isinstance(old, ClusterProfile):
            self._view_profiles.remove(old)
            if isinstance(new, ClusterProfile) and old is self._get_base_profile():
                self._replace_base_profile(old, new)

    def _replace_base_profile(self, old: ClusterProfile, new: ClusterProfile) -> None:
        """Switch to `new`. The edits and choices are kept if it has the same labels as `old`."""
        if (new.source.clusters.labels, new.merges) != (old.source.clusters.labels, old.merges):
            self._history.clear_stacks(self.segmentation)
            self._commit(self._restore_edits(self._register_profile(new)), {})
            return
        new_base = self._register_profile(new).base
        self._history.replace_base(self.segmentation.base, new_base)
        self._commit(
            replace(self.segmentation, base=new_base), {"cluster": self.cluster, "against": self.against}
        )

    def _load_profile(self, profile: ClusterProfile, values: dict[str, Any]) -> None:
        """Switch to the clustering of `profile`, with the latest edits that its partition has in the history.

        Loading the current model again removes the merges and splits. `values` are traits to set.
        """
        segmentation, current = self._register_profile(profile), self.segmentation
        history = self._list_history()
        if current.model is not None and segmentation.model is current.model:
            segmentation = replace(self._restore_edits(segmentation), merges=frozenset())
        elif any(item.merges or item.names or item.base.splits for item in history):
            key = compute_edit_key(profile)
            matches = (item for item in history if compute_edit_key(self._base_profiles[item.base]) == key)
            if (latest := next(matches, None)) is None or latest.fingerprint == segmentation.fingerprint:
                segmentation = self._restore_edits(segmentation)
            elif result := transfer_edits(self._base_profiles[latest.base], latest, profile):
                profile, segmentation = result
        if segmentation.fingerprint == current.fingerprint and segmentation.model is current.model:
            self.segmentation = segmentation
        else:
            self._load_segmentation(profile, segmentation, values)

    def _load_segmentation(
        self, profile: ClusterProfile, segmentation: Segmentation, values: Mapping[str, Any] | None = None
    ) -> None:
        """Switch to `segmentation`, whose base clusters `profile` has, as an edit that can be undone."""
        if profile is self._get_base_profile():
            self.segmentation = segmentation
            return
        self._base_profiles[segmentation.base] = profile
        self._history.record_edit(self.segmentation, segmentation)
        self._commit(segmentation, {"solution": None} if values is None else dict(values))

    def _register_profile(self, profile: ClusterProfile) -> Segmentation:
        segmentation = create_segmentation(profile)
        self._base_profiles[segmentation.base] = profile
        return segmentation

    def _restore_edits(self, segmentation: Segmentation) -> Segmentation:
        """Return `segmentation` with the latest merges and names that its fingerprint has in the history."""
        matches = (item for item in self._list_history() if item.fingerprint == segmentation.fingerprint)
        return replace(next(matches, segmentation), base=segmentation.base)

    def _list_history(self) -> list[Segmentation]:
        """List every retained segmentation, most recently current first."""
        return self._history.list_segmentations(self.segmentation) if self.segmentation else []

    def _find_previous_name(self, cluster: Hashable) -> Hashable | None:
        """Find an unused name that was given to mostly the same rows as `cluster`."""
        history = ((item, self._base_profiles[item.base]) for item in self._list_history())
        return find_previous_name(self._get_profile(self.segmentation), cluster, history)

    def _move_in_history(self, *, is_undo: bool) -> None:
        segmentation = self._history.take_step(self.segmentation, is_undo=is_undo)
        self._commit(segmentation, {} if segmentation.base is self.segmentation.base else {"solution": None})

    def _require_segmentation(self) -> Segmentation:
        if self.segmentation is None:
            raise ValueError("This selection has no clusters yet. Pass it to a view first.")
        return self.segmentation

    def _validate_segmentation(self, segmentation: object) -> Segmentation:
        current = self._require_segmentation()
        if not isinstance(segmentation, Segmentation):
            raise TypeError(f"segmentation must be a Segmentation; got {type(segmentation).__name__}.")
        if segmentation.fingerprint != current.fingerprint:
            raise ValueError(
                "segmentation belongs to another clustering: its fingerprint differs from the current one. "
                "To load another clustering, set solution."
            )
        return segmentation if segmentation.base is current.base else replace(segmentation, base=current.base)

    def _get_base_profile(self) -> ClusterProfile:
        return self._base_profiles[self.segmentation.base]

    def _get_profile(self, segmentation: Segmentation) -> ClusterProfile:
        """Return the profile of `segmentation`, after its merges and renames."""
        return self._apply_segmentation(self._base_profiles[segmentation.base], segmentation)

    def _apply_segmentation(self, profile: ClusterProfile, segmentation: Segmentation) -> ClusterProfile:
        """Call `apply_segmentation` through a cache, because one redraw reads the result many times."""
        key = profile, segmentation
        return get_or_compute(self._merged_profiles, key, lambda: apply_segmentation(*key), max_size=4)

    def _resolve_choice(self, name: str, value: Any, segmentation: Segmentation | None) -> Any:
        """Return the profile's own object for the label or variable `value`, or raise if no profile has it."""
        if segmentation is None or value in (REFERENCES if name == "against" else (None,)):
            return value
        profiles = list(dict.fromkeys([self._base_profiles[segmentation.base], *self._view_profiles]))
        if name == "variable":
            owner = next((profile for profile in profiles if has_variable(profile, value)), profiles[0])
            return owner.variable(value).name
        profiles = [self._apply_segmentation(profile, segmentation) for profile in profiles]
        owner = next((profile for profile in profiles if _get_label(value) in profile.clusters), profiles[0])
        return (
            owner.as_reference(value) if name == "against" else owner.clusters[owner.get_cluster_index(value)]
        )

    def _translate_choices(self, segmentation: Segmentation) -> dict[str, Any]:
        """Return the values of `cluster` and `against` that denote the same rows in `segmentation`."""
        current = self.segmentation
        if current is None or current is segmentation:
            return {}
        if current.base is not segmentation.base:
            return {"cluster": None, "against": self.against if self.against in REFERENCES else "all"}

        def translate_label(label: Hashable) -> Hashable:
            is_known = label in current.clusters
            return segmentation._get_label(min(current._get_cluster_id(label))) if is_known else label

        choices = {"cluster": translate_label(self.cluster)}
        if self.against not in REFERENCES and (old_reference := _get_label(self.against)) in current.clusters:
            reference = translate_label(old_reference)
            is_absorbed = reference is choices["cluster"] and old_reference not in (self.cluster,)
            choices["against"] = (
                "all" if is_absorbed else self._get_profile(segmentation).as_reference(reference)
            )
        return choices

    def _commit(self, segmentation: Segmentation | None, values: dict[str, Any]) -> None:
        """Set `segmentation`, the validated `values` and the choices derived from them, then notify observers."""
        self._widget_group.resume()
        if segmentation is not None:
            # `segmentation` is notified first, so that an explorer replaces its views' profiles before they redraw.
            values = {"segmentation": segmentation} | self._translate_choices(segmentation) | values
            profile = self._get_profile(segmentation)
            state = {name: getattr(self, name) for name in _CHOICE_TRAITS} | values
            if state["cluster"] is None:
                values["cluster"] = state["cluster"] = profile.clusters[0]
            if self.segmentation is not None and segmentation.base is not self.segmentation.base:
                self._is_variable_automatic |= not has_variable(profile, state["variable"])
            if self._is_variable_automatic and state["cluster"] in profile.clusters:
                against = resolve_reference(profile, state["against"])
                values["variable"] = find_top_variable(profile, state["cluster"], against)
        with self.hold_trait_notifications():
            for name, value in values.items():
                super().__setattr__(name, value)


def has_variable(profile: ClusterProfile, name: Hashable) -> bool:
    """Return whether `profile` has a variable called `name`."""
    return isinstance(name, Hashable) and name in profile._variable_indices


def resolve_reference(profile: ClusterProfile, against: Hashable) -> Hashable:
    """Return `against` if it is a valid reference for `profile`, and otherwise "all"."""
    return against if against in REFERENCES or _get_label(against) in profile.clusters else "all"


def find_top_variable(profile: ClusterProfile, cluster: Hashable, against: Hashable) -> Hashable:
    """Return the name of the variable with the highest adjusted specificity for `cluster`."""
    adjusted = profile._get_comparison(against).adjusted[profile.get_cluster_index(cluster)]
    return profile.variables[int(np.nan_to_num(adjusted, nan=-1).argmax())].name


def check_option_names(class_name: str, names: Iterable[str], valid_names: Iterable[str]) -> None:
    """Raise TypeError for a name that is not in `valid_names`. Traitlets would warn and ignore it."""
    if unknown_names := sorted(set(names) - set(valid_names)):
        choices = ", ".join(sorted(valid_names)) or "none"
        raise TypeError(f"{class_name} has no option {unknown_names[0]!r}. Its options are: {choices}.")


def _get_label(against: Hashable) -> Hashable:
    return against.label if isinstance(against, ClusterReference) else against
