"""The dashboard of one browser tab: a toolbar that loads and configures a table, above the explorer.

Each tab has its own kernel, and an upload is stored only in that kernel's memory.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import ipywidgets

from ..cluster.progress import redirect_progress
from ..explain.build import build_profile
from ..explain.editing import get_root_profile
from ..explain.profile import ClusterProfile
from ..explain.stored_edits import restore_edits
from ..io.files import SUFFIXES
from ..widgets.explorer import Explorer
from ..widgets.panel import Panel
from .analysis import build_arguments, detect_survey_weights, format_report_title, propose_background
from .analysis_setup import AnalysisSetup, SegmentationFile
from .controls import DashboardControls, Result
from .messages import format_error, reword_message
from .request import AnalysisRequest
from .samples import SAMPLES
from .saved_analyses import SavedAnalyses, SavedAnalysis
from .setup_dialog import SetupDialog
from .table_sources import MAX_UPLOAD_MEGABYTES, TableSource, Upload

_SEGMENTATION_SUFFIX = ".json"


class Dashboard(Panel):
    """Upload or select a table, assign column roles, choose a method, and explore the clusters.

    A failed or cancelled request leaves the displayed analysis unchanged. The browser stores each analysis,
    without its rows, and resumes it after a reload.

    Attributes
    ----------
    explorer : Explorer or None
        The explorer of the displayed analysis.
    """

    def __init__(self) -> None:
        super().__init__()
        self.explorer: Explorer | None = None
        self._setup: AnalysisSetup | None = None
        self._initial_profile: ClusterProfile | None = None
        self._is_connected = False
        self._last_saved: SavedAnalysis | None = None
        self._dialog = SetupDialog(self._load_table)
        self._upload: Upload | None = None
        self._initial_error: Exception | None = None
        self._saved = SavedAnalyses()
        # The named file, and the uploads that saved edits refer to.
        self._sources: dict[str, TableSource] = {}
        self._requested: SavedAnalysis | None = None
        handlers = (
            *(self._resume_analysis, self._restore_analysis, self._open_sample),
            *(self._start_upload, self._append_chunk, self._finish_upload),
            *(self._open_form, self._submit_form),
            *(self._dialog.edit_form, self._dialog.reread_file, self._dialog.discard_form),
        )
        self._controls = DashboardControls(
            {handler.__name__.removeprefix("_"): handler for handler in handlers},
            accept=",".join([*SUFFIXES, _SEGMENTATION_SUFFIX]),
            upload_limit=f"{MAX_UPLOAD_MEGABYTES} MB",
            samples=[(name, sample.title) for name, sample in SAMPLES.items()],
        )
        self._explorer_container = ipywidgets.VBox().add_class("cw-explorer-container")
        self.children = [self._controls.widget, self._explorer_container]
        self.add_class("cw-dashboard")

    @classmethod
    def from_arguments(
        cls,
        file: str | None = None,
        request: dict[str, Any] | None = None,
        read_options: dict[str, Any] | None = None,
        segmentation: str | None = None,
    ) -> Self:
        """Create a dashboard that displays an initial analysis. An error is displayed instead of raised.

        Parameters
        ----------
        file : str, optional
            The path of the table. The default is the cars dataset.
        request : dict, optional
            The fields of `AnalysisRequest`, such as ``{"labels": "segment"}``.
        read_options : dict, optional
            Keyword arguments of `read_table`.
        segmentation : str, optional
            The path of a saved segmentation, which gives the clusters.

        Returns
        -------
        Dashboard
        """
        dashboard = cls()
        dashboard._saved = SavedAnalyses(launch_arguments=[file, request, read_options, segmentation])
        try:
            source = TableSource.from_sample("cars")
            if file is not None:
                source = dashboard._sources[file] = TableSource(
                    "path", file, Path(file).name, read_options or {}
                )
            table = dashboard._load_table(source)
            initial_request = detect_survey_weights(table, AnalysisRequest(**request or {}))
            setup = AnalysisSetup(source, table, propose_background(table, initial_request)[0])
            if segmentation is not None:
                path = Path(segmentation)
                setup = setup.with_segmentation(SegmentationFile.from_json(path.name, path.read_bytes()))
            # If the run fails, "Data and method" opens this setup, so that it can be corrected.
            dashboard._setup = setup
            dashboard._run_analysis(setup)
        except Exception as error:
            dashboard._initial_error = error
        return dashboard

    def _resume_analysis(self, saved: list[str], tab_key: str | None) -> Result:
        """Take the page's `saved` analyses, and display the one that this tab or this command showed last."""
        self._saved.load_items(saved)
        self._is_connected = True
        self._send_analysis(is_saved=False)
        has_named_file = any(source.kind == "path" for source in self._sources.values())
        if (analysis := self._saved.find_resumable(tab_key, has_named_file)) is not None:
            return self._restore_analysis(analysis.key)
        if self._initial_error is not None:
            raise self._initial_error
        if self._setup and self.explorer and self._restore_edits(self._setup, self.explorer):
            self._send_analysis()
        return {}

    def _restore_analysis(self, key: str) -> Result:
        analysis = self._saved[key]
        source = (
            analysis.source if analysis.source.kind == "sample" else self._sources.get(analysis.source.key)
        )
        if source is None:
            self._requested, name = analysis, analysis.source.name
            notice = f"To resume your analysis of {name}, open that file again. Its rows were not stored."
            return {"notice": notice, "requested_file": name}
        source = replace(source, read_options=analysis.source.read_options)
        table = self._load_table(source)
        setup = AnalysisSetup(source, table, analysis.request.select_columns(set(table.columns)))
        if not analysis.segmentation_name:
            explorer = self.explorer
            if explorer is None or not self._get_current_setup().has_same_settings(setup):
                explorer = self._create_explorer(setup)
            self._display_analysis(setup, explorer)
            if not analysis.segmentation_json or (
                self._last_saved and self._last_saved.edit_key == analysis.edit_key
            ):
                return {}
        # The request gives other clusters if the file has changed, or if they were loaded from a view.
        name = analysis.segmentation_name or "your saved analysis"
        self._run_analysis(
            setup.with_segmentation(SegmentationFile.from_json(name, analysis.segmentation_json))
        )
        return {}

    def _open_sample(self, name: str) -> None:
        source = TableSource.from_sample(name)
        self._run_analysis(AnalysisSetup(source, self._load_table(source), SAMPLES[name].request))

    def _start_upload(self, name: str, size: int) -> None:
        self._upload = Upload(name, size)

    def _append_chunk(self, chunk: memoryview) -> None:
        self._require_upload().append_chunk(chunk)

    def _require_upload(self) -> Upload:
        if self._upload is None:
            raise ValueError("The upload was interrupted. Open the file again.")
        return self._upload

    def _finish_upload(self, saved: list[str]) -> Result:
        """Apply an uploaded segmentation, restore the saved analysis of an uploaded table, or show the form."""
        upload, self._upload = self._require_upload(), None
        if upload.name.lower().endswith(_SEGMENTATION_SUFFIX):
            segmentation_file = SegmentationFile.from_json(upload.name, upload.get_content())
            self._run_analysis(self._get_current_setup().with_segmentation(segmentation_file))
            return {}
        source = TableSource.from_upload(upload.name, upload.get_content())
        self._saved.load_items(saved)
        requested, self._requested = self._requested, None
        versions = self._saved.list_versions(source)
        analysis = (
            requested if requested and requested.source.key == source.key else next(iter(versions), None)
        )
        if analysis is None or analysis.source.key != source.key:
            # Another version of a file starts with the roles of the last one.
            previous = (analysis.request, analysis.columns) if analysis else (None, ())
            return self._dialog.show_source(source, *previous)
        self._sources[source.key] = source
        try:
            self._restore_analysis(analysis.key)
        except (ValueError, TypeError) as error:
            notice = f"Your last analysis of this file could not be restored. {format_error(error, 'form')}"
            return self._dialog.show_source(source, analysis.request, analysis.columns) | {"notice": notice}
        return {
            "notice": f"Your analysis of {source.name} is restored. To change it, open “Data and method”."
        }

    def _open_form(self) -> Result:
        if self._setup is None and self._sources:
            # The named file could not be read. Reading it again offers its options.
            return self._dialog.show_source(next(iter(self._sources.values())))
        return self._dialog.show_setup(self._get_current_setup())

    def _submit_form(self, form: dict[str, Any]) -> None:
        self._run_analysis(self._dialog.parse_form(form))

    def _load_table(self, source: TableSource) -> Any:
        if self._setup is not None and self._setup.source == source:
            return self._setup.table
        self._send_status(f"Reading {source.name}…")
        try:
            return source.load_table()
        except Exception as error:
            raise self._dialog.create_read_error(source) from error

    def _get_current_setup(self) -> AnalysisSetup:
        """Return the setup of the displayed analysis, with the changes that were made in the explorer."""
        if self._setup is None:
            raise ValueError("There is no table yet. Open a file or a sample first.")
        if self.explorer is None:
            return self._setup
        return self._setup.follow_changes(self.explorer.segmentation, self._get_loaded_profile(self.explorer))

    def _get_loaded_profile(self, explorer: Explorer) -> ClusterProfile | None:
        """Return the clusters that "find", a view or the Export menu loaded in place of the initial ones."""
        profile = get_root_profile(explorer.selection._get_base_profile())
        return None if profile is self._initial_profile else profile

    def _run_analysis(self, setup: AnalysisSetup) -> None:
        self._display_analysis(setup, self._create_explorer(setup))

    def _display_analysis(self, setup: AnalysisSetup, explorer: Explorer) -> None:
        self._restore_edits(setup, explorer)
        previous_explorer = self.explorer
        self._setup, self.explorer = setup, explorer
        self._initial_profile = get_root_profile(explorer.selection._get_base_profile())
        self._dialog.discard_form()
        self._initial_error = self._last_saved = None
        if explorer is not previous_explorer:
            explorer.selection.observe(lambda _: self._send_analysis(), "segmentation")
            self._explorer_container.children = [explorer]
            if previous_explorer is not None:
                previous_explorer.close()
        self._send_analysis()

    def _restore_edits(self, setup: AnalysisSetup, explorer: Explorer) -> bool:
        """Give `explorer` the edits of an earlier run with the same clusters, and return whether there was one."""
        if setup.segmentation_file is not None:
            return False
        profile = explorer.selection._get_base_profile()
        for edits in filter(None, (each.edits for each in self._saved.list_versions(setup.source))):
            try:
                result = restore_edits(profile, edits)
            except ValueError:
                # The edits belong to other clusters, or are damaged.
                continue
            explorer.selection._load_segmentation(*result)
            return True
        return False

    def _create_explorer(self, setup: AnalysisSetup) -> Explorer:
        self._send_status(setup.status)
        segmentation = setup.segmentation_file.segmentation if setup.segmentation_file else None
        arguments = build_arguments(setup.table, setup.request, segmentation)
        with redirect_progress(partial(self._send_status, setup.status)):
            profile, refit = build_profile(setup.table, **arguments)
        compare = {}
        if self.explorer and self._setup and self._setup.table is setup.table:
            compare["previous clusters"] = self.explorer.labels
        explorer = Explorer(
            profile, refit=refit, compare=compare, title=format_report_title(setup.source.name)
        )
        # The dashboard restores edits itself, so the explorer's offer to do so is redundant.
        explorer._stored_edits.is_enabled = False
        explorer.selection._reword_error = partial(reword_message, interface="form")
        return explorer

    def _send_status(self, text: str, fraction: float | None = None) -> None:
        self._controls.send_event("status", text=text, fraction=fraction)

    def _send_analysis(self, is_saved: bool = True) -> None:
        """Send the toolbar's content and, if `is_saved`, the analysis for the browser to store."""
        if self.explorer is None or not self._is_connected:
            return
        setup = self._get_current_setup()
        is_refittable = self._get_loaded_profile(self.explorer) is None
        analysis = SavedAnalysis.from_explorer(self.explorer, setup, self._saved.launch_key, is_refittable)
        update = self._saved.add_analysis(analysis, self._last_saved) if is_saved else None
        self._last_saved = analysis
        edited = self._saved.list_edited(self._sources)
        used_keys = {each.source.key for each in edited}
        self._sources = {
            key: source
            for key, source in (self._sources | {setup.source.key: setup.source}).items()
            if source.kind == "path" or key in used_keys
        }
        self._controls.send_event(
            "analysis",
            name=setup.source.name,
            description=setup.description,
            history=[(each.key, each.summary) for each in edited if each.key != analysis.key],
            has_edits=bool(analysis.edits),
            saved=update,
        )
