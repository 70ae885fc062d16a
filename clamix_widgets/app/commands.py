"""The implementation of each `clamix-widgets` command."""

import dataclasses
import importlib.util
import io
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..explain.build import build_profile
from ..explain.profile import ClusterProfile
from ..explain.wording import format_count, format_percent
from ..explain.words.labels import truncate_label
from ..io.atomic import validate_output_path, write_atomically
from .analysis import build_arguments, format_report_title, load_table, propose_background
from .messages import print_note, strip_control_characters
from .request import AnalysisRequest
lazy from ..datasets import load_cars
lazy from ..explain.editing import create_segmentation
lazy from ..explain.separation import compute_separation
lazy from ..report.export import REPORT_SUFFIXES, TABLE_SUFFIXES, render_report, render_table
lazy from ..report.rows import append_columns
lazy from ..report.table_formats import render_rows
lazy from ..segmentation.segmentation import load_segmentation
lazy from .server import serve_dashboard

_MAX_LINE_WIDTH = 100
_MIN_NAME_WIDTH = 20
_BAR_WIDTH = 20


def run_dashboard(arguments: Namespace, request: AnalysisRequest, read_options: dict[str, Any]) -> None:
    """Serve the dashboard until interrupted."""
    for package in ("voila", "ipykernel"):
        if importlib.util.find_spec(package) is None:
            raise ImportError(
                f'The dashboard needs {package}. In your clone of clamix-widgets, run: pip install ".[app]"'
            )
    # Validate first, so that errors appear in the terminal before a browser opens.
    file = arguments.file
    request.validate(
        list((load_cars() if file is None else _load_and_print_notes(file, read_options)).columns)
    )
    if arguments.segmentation is not None:
        load_segmentation(arguments.segmentation)
    dashboard_arguments = {
        "file": file and str(Path(file).expanduser().absolute()),
        "request": dataclasses.asdict(request),
        "read_options": read_options,
        "segmentation": arguments.segmentation and str(Path(arguments.segmentation).expanduser().absolute()),
    }
    serve_dashboard(dashboard_arguments, arguments.port, not arguments.no_browser)


def run_describe(arguments: Namespace, request: AnalysisRequest, read_options: dict[str, Any]) -> None:
    """Print each cluster's size, description and top variables."""
    _validate_output_paths(arguments, save_segmentation=[".json"])
    profile = _profile_file(arguments, request, read_options)
    lines = _format_description(profile, _parse_reference(profile, arguments.against), arguments.top)
    if arguments.save_segmentation:
        _write_file(arguments.save_segmentation, create_segmentation(profile).to_json().encode())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    print("\n".join(map(strip_control_characters, lines)))


def run_report(arguments: Namespace, request: AnalysisRequest, read_options: dict[str, Any]) -> None:
    """Write a report, the table with its clusters and the segmentation. No file is written unless all render."""
    _validate_output_paths(
        arguments,
        output=REPORT_SUFFIXES + TABLE_SUFFIXES,
        data_output=TABLE_SUFFIXES,
        save_segmentation=[".json"],
    )
    if arguments.template is not None and _get_suffix(arguments.output or "") != ".pptx":
        raise ValueError("--template applies only to a report whose name ends in .pptx.")
    profile = _profile_file(arguments, request, read_options)
    against = _parse_reference(profile, arguments.against)
    files: list[tuple[str, bytes, str]] = []
    for path in filter(None, (arguments.output, arguments.data_output)):
        if path != arguments.output or _get_suffix(path) not in REPORT_SUFFIXES:
            files.append((path, *render_table(profile, _get_suffix(path))))
            continue
        content = render_report(
            profile,
            _get_suffix(path),
            against=against,
            include_rows=arguments.include_rows,
            title=arguments.title or format_report_title(arguments.file),
            template=arguments.template,
        )
        files.append((path, content, ""))
    if arguments.save_segmentation:
        files.append((arguments.save_segmentation, create_segmentation(profile).to_json().encode(), ""))
    for file in files:
        _write_file(*file)


def run_predict(arguments: Namespace, _: AnalysisRequest, read_options: dict[str, Any]) -> None:
    """Write the input's original cells with the cluster that a saved segmentation gives each row."""
    _validate_output_paths(arguments, output=TABLE_SUFFIXES)
    segmentation = load_segmentation(arguments.segmentation)
    if not segmentation.can_predict:
        raise ValueError(
            f"{arguments.segmentation} has no model that assigns new rows: its clusters were given as labels."
        )
    if arguments.probabilities and not segmentation.has_probabilities:
        raise ValueError(f"The model in {arguments.segmentation} has no probabilities. Omit --probabilities.")
    table = _load_and_print_notes(arguments.file, read_options)
    columns = {"cluster": segmentation.predict(table)}
    if arguments.probabilities:
        probabilities = segmentation.predict_proba(table)
        columns |= {f"probability_{cluster}": column for cluster, column in probabilities.items()}
    _write_file(arguments.output, *render_rows(append_columns(table, columns), _get_suffix(arguments.output)))


def _get_suffix(path: str) -> str:
    return Path(path).suffix.lower()


def _validate_output_paths(arguments: Namespace, **suffixes_by_option: Sequence[str]) -> None:
    """Check each output option before any input is read: its extension, its directory, and that it is unique."""
    inputs = {"input file": "file", "segmentation": "segmentation", "template": "template"}
    used_paths = {
        description: Path(path).expanduser()
        for description, option in inputs.items()
        if (path := getattr(arguments, option, None))
    }
    for option, suffixes in suffixes_by_option.items():
        if not getattr(arguments, option):
            continue
        path, flag = Path(getattr(arguments, option)).expanduser(), "--" + option.replace("_", "-")
        for description, other in used_paths.items():
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise ValueError(f"{path} is the {description}. Pass another path to {flag}.")
        validate_output_path(path)
        if path.suffix.lower() not in suffixes:
            raise ValueError(
                f"The file of {flag} must end in {', '.join(dict.fromkeys(suffixes))}; got {path}."
            )
        used_paths[f"file of {flag}"] = path


def _write_file(path: str, content: bytes, note: str = "") -> None:
    write_atomically(path, content)
    print_note(note)
    print(f"Wrote {Path(path).expanduser()}", file=sys.stderr)


def _load_and_print_notes(file: str, read_options: dict[str, Any]) -> pd.DataFrame:
    table = load_table(file, **read_options)
    for note in table.attrs["notes"]:
        print_note(note)
    return table


def _profile_file(
    arguments: Namespace, request: AnalysisRequest, read_options: dict[str, Any]
) -> ClusterProfile:
    segmentation = load_segmentation(arguments.segmentation) if arguments.segmentation else None
    table = _load_and_print_notes(arguments.file, read_options)
    if segmentation is None and request.labels is None:
        request, names = propose_background(table, request)
        if names:
            print_note(
                f"These columns are background, being survey metadata or non-answers: {', '.join(map(repr, names))}. "
                "To cluster on one, pass it to --include."
            )
    return build_profile(table, **build_arguments(table, request, segmentation))[0]


def _parse_reference(profile: ClusterProfile, text: str) -> Any:
    """Convert the value of `--against` to "all", "rest" or the label of the cluster with that display name."""
    if text in ("all", "rest"):
        return text
    cluster_by_name = {profile.name(cluster): cluster for cluster in profile.clusters}
    if text not in cluster_by_name:
        names = ", ".join(list(cluster_by_name)[:12])
        raise ValueError(f"--against must be all, rest or a cluster ({names}); got {text!r}.")
    return cluster_by_name[text]


def _format_description(profile: ClusterProfile, against: Any, top_count: int) -> list[str]:
    line_width = min(shutil.get_terminal_size().columns, _MAX_LINE_WIDTH)
    sizes, row_counts = profile.sizes.to_numpy(), profile.row_counts.to_numpy()
    n_clusters = int((~profile.unassigned).sum())
    separation = compute_separation(profile).text
    lines = [
        f"{format_count(profile.n_rows, 'rows')}, {format_count(len(profile.variables), 'variables')}, "
        f"{format_count(n_clusters, 'clusters')}; compared with {profile.format_reference(against)}.",
        *[f"Structure: {separation}."] * bool(separation),
        *(f"Excluded: {name} ({reason})" for name, reason in profile.excluded.items()),
        "Bars show specificity, from 0 to 1; the dotted part is what chance alone would give.",
    ]
    ranking = profile.top_variables(top_count, against)
    rows_per_cluster = len(ranking) // len(profile.clusters)
    max_name_width = max(line_width - _BAR_WIDTH - len("      0.00   higher"), _MIN_NAME_WIDTH)
    variables = map(profile.variable, ranking["variable"])
    names = [
        truncate_label(each.title if each.option else str(each.name), max_name_width) for each in variables
    ]
    rows = list(zip(names, ranking["specificity"], ranking["chance"], ranking["direction"], strict=True))
    name_width = max(map(len, names))
    for index, cluster in enumerate(profile.clusters):
        share = format_percent(sizes[index] / sizes.sum()) + " of the weight" * profile.weighted
        lines += ["", f"{profile.format_title(cluster)}: {format_count(row_counts[index], 'rows')}, {share}"]
        paragraph = profile.describe(cluster, against)
        lines += textwrap.wrap(
            paragraph, line_width, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
        for name, specificity, chance, direction in rows[
            index * rows_per_cluster : (index + 1) * rows_per_cluster
        ]:
            dots = "." * round(_BAR_WIDTH * min(chance, specificity))
            bar = dots.ljust(round(_BAR_WIDTH * specificity), "#")
            lines.append(f"    {name:<{name_width}}  {specificity:.2f}  {bar} {direction}".rstrip())
    return lines
