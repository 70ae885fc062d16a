"""The base class of the package's widgets: option validation, error display and recursive `close`."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets
import traitlets
from IPython.display import display

from .lifetime import WidgetGroup, list_widgets
from .search_menu import SearchMenu
from .selection import Selection, check_option_names

logger = logging.getLogger("clamix_widgets")

_MAX_DROPDOWN_CHOICES = 100


class Panel(ipywidgets.VBox):
    """A box linked to a selection. The public traits that a subclass adds are its options."""

    children: Any
    # None before the widget is initialized, and after it is closed.
    _group: WidgetGroup | None = None

    def __init__(self, selection: Selection | None = None, **options: Any) -> None:
        check_option_names(type(self).__name__, options, {*self._get_option_names(), "layout"})
        if not isinstance(selection, Selection | None):
            raise TypeError(f"selection must be a clamix_widgets.Selection, not {type(selection).__name__}.")
        selection = Selection() if selection is None else selection
        selection._widget_group.resume()
        selection._replace_view_profile(None, options.get("profile"))
        self._cleanups: list[Callable[[], None]] = []
        super().__init__(_dom_classes=("cw-panel",), **options)
        self.selection, self._group = selection, selection._widget_group
        self._group.panels.append(self)
        self._error = ipywidgets.HTML(layout={"display": "none"})
        if "profile" in self._get_option_names():
            replace_profile = selection._replace_view_profile
            self._add_observer(self, "profile", lambda change: replace_profile(change.old, change.new))
            self._cleanups.append(lambda: replace_profile(getattr(self, "profile", None), None))

    @property
    def error(self) -> str:
        """The error message under the widget, as HTML; empty if there is none."""
        return self._error.value

    @property
    def model_id(self) -> str:
        """The ID of the widget's model in the browser."""
        if self._group is not None:
            self._group.record_model_access()
        return super().model_id

    def close(self) -> None:
        """Remove the widget's observers, and close it with every widget model that it contains."""
        if (group := self._group) is None:
            return
        group.resume()
        group.remove_panel(self)
        self._group = None
        while self._cleanups:
            self._cleanups.pop()()
        # `Widget.close` leaks the children, layouts, styles, marks and scales.
        *subwidgets, _ = list_widgets([self]) or [self]
        super().close()
        for subwidget in reversed(subwidgets):
            subwidget.close()

    def __del__(self) -> None:
        """Do nothing: a panel is finalized only after its comm is closed, or when the interpreter exits."""

    def _ipython_display_(self) -> None:
        if self._group is None:
            print(f"This {type(self).__name__} is closed.")
            return
        self._group.record_display()
        with self._group.ignore_model_access():
            display(self._build_widget_bundle(), raw=True)

    def _build_widget_bundle(self) -> dict[str, Any]:
        """Return the MIME bundle of the live widget."""
        return self._repr_mimebundle_()

    def _notify_draw_listeners(self) -> None:
        for listener in self.selection._draw_listeners:
            listener()

    def _handle_resume(self) -> None:
        """Update whatever was skipped while the comms were suspended."""

    @classmethod
    def _get_option_names(cls) -> list[str]:
        inherited = ipywidgets.VBox.class_trait_names()
        return [name for name in cls.class_trait_names() if name not in inherited and name[0] != "_"]

    def _get_trait_owner(self, name: str) -> traitlets.HasTraits:
        """Return this widget if `name` is one of its options, and otherwise the selection."""
        return self if name in self._get_option_names() else self.selection

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        """Display an exception under the widget, because one raised in a callback is otherwise invisible."""
        self._show_error("")
        try:
            yield
        except Exception as error:
            logger.debug("A widget callback failed", exc_info=True)
            is_input_error = isinstance(error, ValueError | TypeError) and str(error)
            self._show_error(
                self.selection._reword_error(str(error))
                if is_input_error
                else f"{type(error).__name__}: {error}"
            )

    def _show_error(self, message: str) -> None:
        self._error.value = message and f'<div class="cw-error" role="alert">{escape(message)}</div>'
        self._error.layout.display = None if message else "none"

    def _add_observer(
        self, source: traitlets.HasTraits, names: str | Sequence[str], handler: Callable[[Any], object]
    ) -> None:
        """Call `handler(change)` when the traits `names` of `source` change, until this widget is closed."""
        source.observe(handler, names)
        self._cleanups.append(lambda: source.unobserve(handler, names))

    def _observe_traits(
        self, source: traitlets.HasTraits, names: str | Sequence[str], callback: Callable[[], object]
    ) -> None:
        """Like `_add_observer`, for a `callback` without parameters."""
        self._add_observer(source, names, lambda _: callback())

    def _bind_control(self, control: ipywidgets.Widget, name: str) -> ipywidgets.Widget:
        """Synchronise `control.value` with the option or selection trait `name`, and return `control`."""
        owner = self._get_trait_owner(name)

        def update_trait() -> None:
            if control.value != getattr(owner, name):
                with self._report_errors():
                    setattr(owner, name, control.value)

        control.value = getattr(owner, name)
        self._observe_traits(owner, name, lambda: setattr(control, "value", getattr(owner, name)))
        self._observe_traits(control, "value", update_trait)
        return control

    def _create_menu(
        self,
        label: str,
        get_choices: Callable[[], Sequence[tuple[str, Any]]],
        get_value: Callable[[], Any],
        set_value: Callable[[Any], object],
    ) -> tuple[ipywidgets.Dropdown, Callable[[], None]]:
        """Create a dropdown whose (text, value) choices can change, and the function that refreshes it."""
        menu = ipywidgets.Dropdown(description=label)
        values: list[Any] = []
        is_refreshing = False

        def refresh_menu() -> None:
            nonlocal is_refreshing, values
            choices, value = list(get_choices()), get_value()
            if value not in [choice for _, choice in choices]:
                choices.append((str(value), value))
            texts, values = tuple(text for text, _ in choices), [choice for _, choice in choices]
            # Assigning `options` selects the first one, which must not call `set_value`.
            is_refreshing = True
            with menu.hold_sync():
                if texts != tuple(text for text, _ in menu.options):
                    menu.options = tuple(zip(texts, range(len(texts)), strict=True))
                menu.index = values.index(value)
            is_refreshing = False

        def handle_choice() -> None:
            if not is_refreshing and menu.index is not None:
                with self._report_errors():
                    set_value(values[menu.index])

        refresh_menu()
        self._observe_traits(menu, "value", handle_choice)
        return menu, refresh_menu

    def _create_variable_menu(
        self,
        label: str,
        get_choices: Callable[[], Sequence[tuple[str, Any]]],
        get_value: Callable[[], Any],
        set_value: Callable[[Any], object],
    ) -> tuple[ipywidgets.DOMWidget, Callable[[], None]]:
        """Like `_create_menu`, but create a searchable menu if there are initially many choices."""
        text_by_value = {choice: text for text, choice in get_choices()}
        if len(text_by_value) <= _MAX_DROPDOWN_CHOICES:
            return self._create_menu(label, get_choices, get_value, set_value)

        def handle_choice(value: Any) -> None:
            with self._report_errors():
                set_value(value)

        def refresh_menu() -> None:
            # Listing the choices takes too long to repeat on every click.
            if (value := get_value()) not in text_by_value:
                text_by_value.update((choice, text) for text, choice in get_choices())
            menu.text = text_by_value.get(value, str(value))

        menu = SearchMenu(label, get_choices, handle_choice)
        refresh_menu()
        return menu.widget, refresh_menu

    def _create_dropdown(self, name: str, label: str, choices: Mapping[str, Any]) -> ipywidgets.Dropdown:
        """Create a dropdown of fixed {text: value} `choices` for the option or selection trait `name`."""
        owner = self._get_trait_owner(name)
        menu, refresh_menu = self._create_menu(
            label,
            lambda: list(choices.items()),
            lambda: getattr(owner, name),
            lambda value: setattr(owner, name, value),
        )
        self._observe_traits(owner, name, refresh_menu)
        return menu

    def _create_checkbox(self, name: str, label: str) -> ipywidgets.Checkbox:
        return self._bind_control(ipywidgets.Checkbox(description=label, indent=False), name)
