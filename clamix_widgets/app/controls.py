"""The widget model of js/dashboard/, and the kernel side of its requests."""

import logging
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import traitlets

from ..io.options import AmbiguousFileError
from ..tables.schema.schema import UnseenValueWarning
from ..widgets.assets import read_asset
from ..widgets.channel import Channel
from .messages import format_error, reword_message

logger = logging.getLogger("clamix_widgets")

# The content of a successful response: a `form` to show, a `notice`, and a `requested_file`, all optional.
type Result = dict[str, Any]

_SCRIPTS = ("elements", "column_editor", "columns", "setup", "feedback", "storage", "requests", "toolbar")


class FileReadError(Exception):
    """A file could not be read, because of `__cause__`. `details` lets the page offer other read options."""

    def __init__(self, file_name: str, details: dict[str, Any]) -> None:
        super().__init__(file_name)
        self.details = details


class DashboardControls(Channel):
    """The dashboard's toolbar and setup dialog. Every request gets one response, with a result or an error.

    Parameters
    ----------
    handlers : mapping of {str: callable}
        By request type, a function that takes the request's parameters as keywords, and its buffers.
    **traits : dict
        The attributes, which are constant.

    Attributes
    ----------
    accept : str
        The file extensions that the file input accepts.
    upload_limit : str
        The maximum upload size, formatted for display.
    samples : list of (str, str)
        The name and title of each sample dataset.
    """

    # anywidget loads one module from a string, where relative imports fail, so the files are concatenated.
    _esm = "\n".join(read_asset(f"dashboard/{name}.js") for name in _SCRIPTS)
    _css = read_asset("view.css") + read_asset("dashboard.css")

    accept = traitlets.Unicode().tag(sync=True)
    upload_limit = traitlets.Unicode().tag(sync=True)
    samples: traitlets.List[tuple[str, str]] = traitlets.List().tag(sync=True)

    def __init__(self, handlers: Mapping[str, Callable[..., Result | None]], **traits: Any) -> None:
        super().__init__(**traits)
        self._handlers = handlers
        self.on_msg(self._handle_request)

    def send_event(self, event_type: str, **content: Any) -> None:
        """Send a message that is not a response."""
        self.send({"type": event_type, **content})

    def _handle_request(self, _: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        response = {"type": "response", "id": request["id"]}
        try:
            with warnings.catch_warnings(record=True, action="always", category=UnseenValueWarning) as caught:
                result = self._handlers[request["type"]](*buffers, **request["parameters"]) or {}
            notes = [str(each.message) for each in caught if each.category is UnseenValueWarning]
            if notes:
                result["notice"] = reword_message(f"{result.get('notice', '')} {notes[0]}", "form")
            # Inside the try block, because serializing the result can fail too.
            self.send(response | {"result": result})
        except Exception as error:
            self.send(response | {"error": _serialize_error(error)})


def _serialize_error(error: BaseException) -> dict[str, Any]:
    """Convert `error` to the page's `RequestError`: a message, and the option values that resolve it."""
    if isinstance(error, FileReadError) and error.__cause__:
        cause = _serialize_error(error.__cause__)
        return cause | error.details | {"text": f"{error}: {cause['text']}"}
    if not isinstance(error, ValueError | TypeError | ImportError | OSError | MemoryError):
        logger.error("Unexpected error in the dashboard", exc_info=error)
        return {"text": f"{type(error).__name__}: {error}"}
    result: dict[str, Any] = {"text": format_error(error, "form")}
    if isinstance(error, AmbiguousFileError):
        result["option"] = error.option
        result["choices"] = [
            (value, f"{value} ({description})" if error.option == "sheet" else description)
            for value, description in error.choices.items()
        ]
    return result
