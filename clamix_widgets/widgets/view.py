"""The base classes of chart widgets, which render a scene in the browser or to a file, and handle picks."""

import operator
import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets
import traitlets
from IPython import get_ipython
from IPython.display import Image
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes

from ..explain.profile import ClusterProfile
from ..render.bqplot_figure import SceneFigure
from ..scene.primitives import Key, Scene
from .overlay import Overlay, PickEvent
from .panel import Panel
from .picture import SavedPicture
from .selection import Selection, find_top_variable, has_variable, resolve_reference
lazy from ..io.atomic import write_atomically
lazy from ..render import matplotlib_axes

FIGURE_FORMATS = ("png", "svg", "pdf")
_MIN_FILE_WIDTH = 100
_get_selection_values = operator.attrgetter(*Selection.class_trait_names())


class Drawable(Panel):
    """A widget that can also be rendered without a browser."""

    _picture: SavedPicture | None = None

    def scene(self, width: float | None = None) -> Scene:
        """Lay out the widget's current contents.

        Parameters
        ----------
        width : float, optional
            The width in pixels. By default, the width on screen.

        Returns
        -------
        Scene
        """
        raise NotImplementedError

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw on matplotlib axes.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on. By default, those of a new pyplot figure.

        Returns
        -------
        Axes
        """
        if ax is None:
            scene = self.scene()
            figure = pyplot.figure(figsize=matplotlib_axes.get_figure_size(scene), facecolor="white")
            ax = figure.add_axes((0, 0, 1, 1))
        else:
            scene = self.scene(ax.bbox.width / ax.figure.dpi * matplotlib_axes.PIXELS_PER_INCH)
        matplotlib_axes.draw_scene(scene, ax)
        return ax

    def save(self, path: str | os.PathLike[str], *, width: float | None = None, dpi: float = 192) -> None:
        """Write a PNG, SVG or PDF file.

        Parameters
        ----------
        path : str or path-like
            The output path. Its suffix selects the format.
        width : float, optional
            The width of the file in CSS pixels (96 per inch): 324 for a journal column of 3⅜ inches.
        dpi : float, default=192
            The resolution of a PNG file.
        """
        file_format = Path(path).suffix.lower().lstrip(".")
        if file_format not in FIGURE_FORMATS:
            raise ValueError(f"path must end in .png, .svg or .pdf; got {os.fspath(path)!r}.")
        if width is not None and not width >= _MIN_FILE_WIDTH:
            raise ValueError(
                f"width is in pixels (96 per inch) and must be at least {_MIN_FILE_WIDTH}; got {width!r}. "
                "For 3.5 inches, pass 3.5 * 96."
            )
        scene = self.scene(width and width - 2 * matplotlib_axes.MARGIN)
        write_atomically(path, matplotlib_axes.to_bytes(scene, file_format, dpi, width))

    def picture(self) -> Image:
        """Render a static image, which JupyterLab displays without a kernel.

        Returns
        -------
        IPython.display.Image
        """
        scene = self._build_static_scene()
        return Image(matplotlib_axes.to_bytes(scene, "png"), retina=True, alt=scene.title)

    def _build_static_scene(self) -> Scene:
        """Build the scene that a saved notebook shows instead of the widget."""
        return self.scene()

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        # IPython calls `_ipython_display_` instead.
        bundle = self._build_widget_bundle()
        if not self.error:
            scene = self._build_static_scene()
            bundle["image/png"] = matplotlib_axes.to_bytes(scene, "png", matplotlib_axes.PIXELS_PER_INCH)
        return bundle

    def _build_widget_bundle(self) -> dict[str, Any]:
        return super()._repr_mimebundle_()

    def _ipython_display_(self) -> None:
        super()._ipython_display_()
        # Voila and the terminal save no notebook.
        if self.comm is None or "VOILA_REQUEST_URL" in os.environ or not hasattr(get_ipython(), "kernel"):
            return
        if self._picture is None:
            self._picture = SavedPicture(self._build_static_scene)
            with self.selection._widget_group.ignore_model_access():
                self.children = [*self.children, self._picture.widget]
            listeners, listener = self.selection._draw_listeners, self._picture.schedule_update
            listeners.append(listener)
            self._cleanups.append(lambda: listeners.remove(listener))
        self._picture.display()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class View(Drawable):
    """A chart linked to a selection. A subclass implements `draw`, and declares its options as traits.

    This constructor calls `draw`, so a subclass must first set the attributes that `draw` reads.
    """

    title: ClassVar[str] = ""
    """The title of the view's tab in an explorer."""
    depends_on: ClassVar[tuple[str, ...]] = ("cluster", "variable", "against")
    """The selection traits that `draw` reads. A change of any other trait only updates the outlines."""
    _default_width: ClassVar[int] = 880
    _min_width: ClassVar[int] = 320
    _max_width: ClassVar[int] = 1600

    def __init__(
        self, selection: Selection | None = None, *, width: int | None = None, **options: Any
    ) -> None:
        super().__init__(selection, **options)
        self._width = max(width or self._default_width, self._min_width)
        self._is_paused, self._option_names = False, frozenset(self._get_option_names())
        self._selection_values = _get_selection_values(self.selection)
        self._figure, self._overlay = SceneFigure(), Overlay(self._receive_event, self._handle_resize)
        self._frame = ipywidgets.Box([self._overlay.widget, self._figure.widget], _dom_classes=("cw-frame",))
        self.children = [self._frame, self._error]
        try:
            self._drawn_state: tuple[Any, ...] | None = self._get_draw_state()
            self._scene = self.draw(self._width)
            self._figure.show(self._scene)
            self._overlay.show_scene(self._scene, self._is_active)
            if controls := self._create_controls():
                self.children = [ipywidgets.HBox(controls, _dom_classes=("cw-controls",)), *self.children]
        except Exception:
            self.close()
            raise
        self._observe_traits(self, self._get_option_names(), self._redraw)
        self._observe_traits(self.selection, self.selection.trait_names(), self._handle_selection_change)

    def draw(self, width: float) -> Scene:
        """Lay out the chart for the current options and selection.

        Parameters
        ----------
        width : float
            The width in pixels.

        Returns
        -------
        Scene
        """
        raise NotImplementedError

    def scene(self, width: float | None = None) -> Scene:
        return self.draw(max(width or self._width, self._min_width))

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        """Create the widgets of the view's toolbar. Called once."""
        return ()

    def _handle_pick(self, key: Key) -> None:
        """Handle a click or an arrow key: set the options and selection traits named in `key`."""
        self.selection.update({name: value for name, value in key.items() if name not in self._option_names})
        with self.hold_trait_notifications():
            for name in key.keys() & self._option_names:
                setattr(self, name, key[name])

    def _is_active(self, key: Key) -> bool:
        """Return whether the target with `key` is outlined as selected."""
        for name, value in key.items():
            current = getattr(self if name in self._option_names else self.selection, name, None)
            # The identity test handles NaN, the label of unassigned rows.
            if current is not value and current != value:
                return False
        return True

    def _redraw(self) -> None:
        """Draw again, even if the width and the selection are unchanged."""
        self._drawn_state = None
        self._refresh()

    def _set_paused(self, is_paused: bool) -> None:
        """Defer drawing while the view is hidden."""
        self._is_paused = is_paused
        self._refresh()

    def _get_draw_state(self) -> tuple[Any, ...]:
        return self._width, *(getattr(self.selection, name) for name in ("segmentation", *self.depends_on))

    def _handle_selection_change(self) -> None:
        # One update notifies once for each changed trait, always with the final values.
        previous_values, self._selection_values = (
            self._selection_values,
            _get_selection_values(self.selection),
        )
        if not all(map(operator.is_, previous_values, self._selection_values, strict=True)):
            self._refresh()

    def _refresh(self) -> None:
        if self._is_paused or self.comm is None:
            return
        if (state := self._get_draw_state()) != self._drawn_state:
            self._drawn_state = state
            with self._report_errors():
                self._scene = self.draw(self._width)
                self._figure.show(self._scene)
            self._notify_draw_listeners()
        self._overlay.show_scene(self._scene, self._is_active)

    def _handle_resume(self) -> None:
        self._set_paused(self._is_paused)

    def _handle_resize(self, width: int) -> None:
        self._width = min(max(width, self._min_width), self._max_width)
        self._refresh()

    def _receive_event(self, event: PickEvent) -> None:
        with self._report_errors(), self.selection._history.group_edits(event.gesture_id):
            self._handle_event(event)

    def _handle_event(self, event: PickEvent) -> None:
        self._handle_pick(event.key)


class ProfileView(View):
    """A view of a `ClusterProfile`. Its `draw` reads `shown`, `cluster`, `variable` and `against`.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show, before the selection's merges and renames.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        Initial values of the view's traits.
    """

    profile: Any = traitlets.Instance(ClusterProfile)

    def __init__(self, profile: ClusterProfile, selection: Selection | None = None, **options: Any) -> None:
        super().__init__(selection, profile=check_profile(profile), **options)

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        """Return whether an explorer offers this view. An override must not read the rows.

        Parameters
        ----------
        profile : ClusterProfile
            The explorer's profile.

        Returns
        -------
        bool
        """
        return True

    @property
    def shown(self) -> ClusterProfile:
        """The profile after the selection's merges and renames."""
        return self.selection._apply_segmentation(self.profile, self.selection.segmentation)

    # The selection may be shared with views of another profile, so each property has a fallback.
    @property
    def cluster(self) -> Hashable:
        """The selected cluster, or the first cluster if this profile lacks it."""
        clusters = self.shown.clusters
        return self.selection.cluster if self.selection.cluster in clusters else clusters[0]

    @property
    def against(self) -> Hashable:
        """The selected reference, or "all" if this profile lacks it."""
        return resolve_reference(self.shown, self.selection.against)

    @property
    def variable(self) -> Hashable:
        """The selected variable, or the cluster's most specific variable if this profile lacks it."""
        if has_variable(self.profile, self.selection.variable):
            return self.selection.variable
        return find_top_variable(self.shown, self.cluster, self.against)


def check_profile(profile: object) -> ClusterProfile:
    """Return `profile`, or raise TypeError if it is not a ClusterProfile."""
    if not isinstance(profile, ClusterProfile):
        raise TypeError(
            f"profile must be a ClusterProfile, not {type(profile).__name__}. "
            "Create one with ClusterProfile(table, labels)."
        )
    return profile
