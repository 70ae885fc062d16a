"""The kernel side of the setup dialog, which edits a draft and never the displayed analysis."""

from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any

from ..tables.schema.schema import Schema
from .analysis_setup import AnalysisSetup, SegmentationFile
from .controls import FileReadError, Result
from .form import EMPTY_FORM, build_form_data, parse_form, suggest_request
from .messages import READ_OPTION_LABELS
from .request import AnalysisRequest
from .table_sources import TableSource


class SetupDialog:
    """The draft of an analysis. `load_table` reads a source, or raises the result of `create_read_error`."""

    def __init__(self, load_table: Callable[[TableSource], Any]) -> None:
        self._load_table = load_table
        # If the file could not be read, the draft's table is None.
        self._draft: AnalysisSetup | None = None
        self._schema = Schema(())

    def show_setup(self, setup: AnalysisSetup) -> Result:
        """Make `setup` the draft, and return its form."""
        form_data, self._schema = build_form_data(setup.table, setup.request)
        self._draft = setup
        segmentation_name = setup.segmentation_file.name if setup.segmentation_file else ""
        return {"form": _describe_source(setup.source) | form_data | {"segmentation_name": segmentation_name}}

    def show_source(
        self,
        source: TableSource,
        request: AnalysisRequest | None = None,
        columns: Container[str] = (),
        segmentation_file: SegmentationFile | None = None,
    ) -> Result:
        """Read `source` and return its form, with the settings that `request` has for the previous `columns`."""
        table = self._load_table(source)
        setup = AnalysisSetup(source, table, suggest_request(table, request, columns), segmentation_file)
        try:
            return self.show_setup(setup)
        except ValueError as error:
            if not setup.request.has_overrides:
                raise self.create_read_error(source) from error
        result = self.show_setup(replace(setup, request=setup.request.drop_overrides()))
        return result | {
            "notice": "The column types, orders and missing values no longer apply, and are reset."
        }

    def edit_form(self, form: dict[str, Any]) -> Result:
        """Return the form after a change to a column's type, level order or missing values."""
        return self.show_setup(self.parse_form(form))

    def reread_file(self, options: dict[str, str], form: dict[str, Any] | None) -> Result:
        """Read the draft's file with other `options`, and keep the settings in `form`."""
        source = self._require_draft().source.replace_read_options(options)
        if form is None:
            return self.show_source(source)
        setup = self.parse_form(form)
        return self.show_source(source, setup.request, set(setup.table.columns), setup.segmentation_file)

    def discard_form(self) -> None:
        """Release the draft and its table."""
        self._draft = None

    def parse_form(self, form: dict[str, Any]) -> AnalysisSetup:
        """Return the draft with the values of `form`."""
        draft = self._require_draft()
        request = parse_form(form, self._schema, draft.request.bins)
        uses_segmentation = form["uses_segmentation"] and request.labels is None
        return replace(
            draft, request=request, segmentation_file=draft.segmentation_file if uses_segmentation else None
        )

    def create_read_error(self, source: TableSource) -> FileReadError:
        """Create an error that offers other read options. A draft with an earlier reading of `source` is kept."""
        details: dict[str, Any] = {"options": source.format_read_options()}
        draft = self._draft
        if draft is None or draft.table is None or draft.source.key != source.key:
            self._draft = AnalysisSetup(source, None, AnalysisRequest())
            details["form"] = EMPTY_FORM | _describe_source(source)
        return FileReadError(source.name, details)

    def _require_draft(self) -> AnalysisSetup:
        if self._draft is None:
            raise ValueError("The form was closed. Open the file, or “Data and method”, again.")
        return self._draft


def _describe_source(source: TableSource) -> dict[str, Any]:
    read_options = [
        {"name": name, "label": READ_OPTION_LABELS[name], "text": text}
        for name, text in source.format_read_options().items()
    ]
    return {"name": source.name, "read_options": read_options}
