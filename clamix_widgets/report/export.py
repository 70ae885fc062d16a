"""Rendering of reports to bytes, and atomic writing to files."""

import os
import warnings
from pathlib import Path
from typing import Any

from ..explain.profile import ClusterProfile
from ..io.atomic import validate_output_path, write_atomically
lazy from .contents import ReportContents
lazy from .deck.slides import render_pptx
lazy from .html import render_html
lazy from .pdf import render_pdf
lazy from .rows import build_labeled_table, check_table_size
lazy from .sheets import MAX_CELLS, MAX_ROWS
lazy from .table_formats import RenderedTable, render_rows
lazy from .workbook import render_xlsx

REPORT_SUFFIXES = (".html", ".htm", ".pdf", ".xlsx", ".pptx")
TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet")
_SUFFIXES = tuple(dict.fromkeys(REPORT_SUFFIXES + TABLE_SUFFIXES))


def write_report(
    profile: ClusterProfile,
    path: str | os.PathLike[str],
    *,
    against: Any = "all",
    include_rows: bool = False,
    title: str | None = None,
    template: str | os.PathLike[str] | None = None,
) -> None:
    """Write a standalone report. An existing file is replaced atomically.

    Parameters
    ----------
    profile : ClusterProfile
        The clusters to report, such as ``explorer.profile``.
    path : str or path-like
        The output file. Its extension selects the format: .html, .pdf, .xlsx or .pptx.
        With .csv or .parquet, this function does what `write_table` does.
    against : {"all", "rest"} or cluster label, default="all"
        The reference group.
    include_rows : bool, default=False
        Add the rows to an HTML or Excel report. If False, the report contains only aggregates: values and
        clusters with fewer than three rows are withheld, as are means that would disclose a row's value.
    title : str, optional
        The report's heading.
    template : str or path-like, optional
        A .pptx or .potx file whose slide size, layouts, fonts and colors a .pptx report uses.

    Examples
    --------
    >>> import tempfile
    >>> import clamix_widgets as cw
    >>> profile = cw.ClusterProfile(cw.datasets.load_votes(), "party")
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     cw.write_report(profile, f"{directory}/votes.html", title="The House in 1984")
    """
    output_path = Path(path).expanduser()
    validate_report_path(output_path)
    if output_path.suffix.lower() not in REPORT_SUFFIXES:
        write_table(profile, output_path)
        return
    content = render_report(
        profile,
        output_path.suffix,
        against=against,
        include_rows=include_rows,
        title=title,
        template=template,
    )
    write_atomically(output_path, content)


def write_table(profile: ClusterProfile, path: str | os.PathLike[str]) -> None:
    """Write the profile's table with its original cells, plus a cluster column.

    If the model has membership probabilities, there is also a column of them for each cluster. An existing
    file is replaced atomically.

    Parameters
    ----------
    profile : ClusterProfile
        The clusters, such as ``explorer.profile``.
    path : str or path-like
        The output file. Its extension selects the format: .csv, .xlsx or .parquet.

    Warns
    -----
    UserWarning
        If CSV cells that a spreadsheet would run were escaped, or Parquet columns of mixed types became text.

    Examples
    --------
    >>> import tempfile
    >>> import clamix_widgets as cw
    >>> profile = cw.ClusterProfile(cw.datasets.load_votes(), "party")
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     cw.write_table(profile, f"{directory}/votes.parquet")
    """
    output_path = Path(path).expanduser()
    validate_output_path(output_path)
    content, note = render_table(profile, output_path.suffix)
    write_atomically(output_path, content)
    if note:
        warnings.warn(note, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def validate_report_path(path: Path) -> None:
    """Raise if `path` is a directory, has no existing parent directory, or has an unsupported extension."""
    validate_output_path(path)
    _validate_suffix(path.suffix, _SUFFIXES)


def render_table(profile: ClusterProfile, suffix: str) -> RenderedTable:
    """Return the bytes that `write_table` writes to a path that ends in `suffix`, and the text of its warning."""
    _validate_profile(profile)
    if _validate_suffix(suffix, TABLE_SUFFIXES) == ".xlsx":
        check_table_size((profile.n_rows, len(profile.source.columns)), "a workbook", MAX_ROWS, MAX_CELLS)
    return render_rows(build_labeled_table(profile), suffix)


def render_report(
    profile: ClusterProfile,
    suffix: str,
    *,
    against: Any = "all",
    include_rows: bool = False,
    title: str | None = None,
    template: str | os.PathLike[str] | None = None,
) -> bytes:
    """Return the bytes that `write_report` writes to a path that ends in `suffix`, such as ".html"."""
    _validate_profile(profile)
    suffix = _validate_suffix(suffix, _SUFFIXES)
    if template is not None and suffix != ".pptx":
        raise ValueError(f"template applies only to a .pptx report; got the extension {suffix!r}.")
    if suffix not in REPORT_SUFFIXES:
        return render_table(profile, suffix).content
    contents = ReportContents.from_profile(profile, against, include_rows, title)
    if suffix == ".pptx":
        return render_pptx(contents, template)
    return (render_pdf if suffix == ".pdf" else render_xlsx if suffix == ".xlsx" else render_html)(contents)


def _validate_suffix(suffix: str, choices: tuple[str, ...]) -> str:
    if suffix.lower() not in choices:
        raise ValueError(f"The output file's extension must be one of {', '.join(choices)}; got {suffix!r}.")
    return suffix.lower()


def _validate_profile(profile: Any) -> None:
    if not isinstance(profile, ClusterProfile):
        raise TypeError(
            f"profile must be a ClusterProfile, such as explorer.profile; got {type(profile).__name__}."
        )
