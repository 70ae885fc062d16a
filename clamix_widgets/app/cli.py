"""The `clamix-widgets` command. No third-party package is imported before the arguments are parsed."""

import argparse
import dataclasses
import difflib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn
lazy from importlib.metadata import version

from ..cluster.registry import DEFAULT_METHOD, METHODS
from .messages import READ_OPTION_LABELS, format_error, print_note, strip_control_characters
from .request import AnalysisRequest
lazy from . import commands

_PROGRAM = "clamix-widgets"
_DESCRIPTIONS = {
    "dashboard": "What makes each cluster what it is? Open a dashboard on FILE, or on a sample of cars.",
    "describe": "Print each cluster's size, what sets it apart, and its top variables.",
    "report": "Write a report as HTML, Excel, PDF or PowerPoint, the table with its clusters, or both.",
    "predict": "Assign the rows of FILE to a saved segmentation's clusters, and write them with that column.",
}
_EXAMPLES = """\
commands:
  clamix-widgets [FILE]                    open the dashboard
  clamix-widgets describe FILE             print what sets each cluster apart
  clamix-widgets report FILE -o out.html   write a report (.html, .xlsx, .pdf or .pptx)
  clamix-widgets predict FILE --segmentation saved.json -o out.csv
                                           assign new rows to saved clusters

examples:
  clamix-widgets survey.sav --labels segment --weights weight
  clamix-widgets describe customers.csv --clusters 5 --background region --outcome revenue
  clamix-widgets report customers.csv --data-output clustered.xlsx --save-segmentation saved.json
"""
_ANALYSIS_USAGE = "[--labels COL] [--weights COL] [--clusters K]"
_USAGES = {
    "dashboard": f"[FILE] {_ANALYSIS_USAGE}",
    "describe": f"FILE {_ANALYSIS_USAGE}",
    "report": f"FILE -o OUTPUT {_ANALYSIS_USAGE}",
    "predict": "FILE --segmentation JSON -o OUTPUT",
}
_SUBCOMMANDS = ("describe", "report", "predict")
_EXIT_INTERRUPTED = 130


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{_PROGRAM}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments. The default is ``sys.argv[1:]``.

    Returns
    -------
    int
        The exit status.
    """
    tokens = list(sys.argv[1:] if argv is None else argv)
    command = tokens.pop(0) if tokens and tokens[0] in _SUBCOMMANDS else "dashboard"
    parser = _build_parser(command)
    if command == "dashboard" and tokens and not os.path.exists(tokens[0]):
        for suggestion in difflib.get_close_matches(tokens[0], _SUBCOMMANDS, n=1, cutoff=0.8):
            parser.error(f"there is no command or file {tokens[0]!r}. Did you mean {suggestion!r}?")
    arguments = parser.parse_args(tokens)
    values = vars(arguments)
    request_fields = {
        f.name: values[f.name] for f in dataclasses.fields(AnalysisRequest) if values.get(f.name) is not None
    }
    read_options = {name: values[name] for name in READ_OPTION_LABELS if values[name] is not None}
    if "column_types" in request_fields:
        request_fields["column_types"] = dict(request_fields["column_types"])
    for name in ("labels", "segmentation"):
        if values.get(name) is not None and request_fields.keys() & {"n_clusters", "method"}:
            parser.error(f"--{name} specifies existing clusters, so --clusters and --method do not apply")
    if values.get("labels") is not None and arguments.segmentation is not None:
        parser.error("--labels and --segmentation both specify the clusters, so pass only one")
    if command == "report" and not (arguments.output or arguments.data_output or arguments.save_segmentation):
        parser.error("one of -o/--output, --data-output and --save-segmentation is required")
    if read_options and arguments.file is None:
        parser.error("read options require a FILE")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = print_note  # type: ignore[assignment]
            getattr(commands, f"run_{command}")(arguments, AnalysisRequest(**request_fields), read_options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The consumer, such as `head`, closed the pipe. Without this, the flush at exit raises again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, TypeError, ImportError, OSError, MemoryError) as error:
        print(f"{_PROGRAM}: {strip_control_characters(format_error(error, 'terminal'))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return 0


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected an integer, 1 or more, not {text!r}")
    return int(text)


def _parse_port(text: str) -> int:
    if _parse_positive_integer(text) > 65535:
        raise argparse.ArgumentTypeError(f"a port is at most 65535, not {text}")
    return int(text)


def _parse_column_type(text: str) -> tuple[str, str]:
    column, _, column_type = text.rpartition("=")
    if not (column and column_type):
        raise argparse.ArgumentTypeError(f"expected COL=TYPE, such as postcode=nominal, not {text!r}")
    return column, column_type


def _build_parser(command: str) -> argparse.ArgumentParser:
    is_dashboard = command == "dashboard"
    program = _PROGRAM if is_dashboard else f"{_PROGRAM} {command}"
    parser = _ArgumentParser(
        prog=program,
        usage=f"{program} {_USAGES[command]} [options]",
        description=_DESCRIPTIONS[command] + ("\n\n" + _EXAMPLES if is_dashboard else ""),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_argument = parser.add_argument
    add_argument(
        "file",
        metavar="FILE",
        nargs="?" if is_dashboard else None,
        help="CSV, TSV, Excel, Parquet, SPSS or Stata",
    )
    if is_dashboard:
        add_argument(
            "--port",
            type=_parse_port,
            default=8866,
            help="the first port to try on 127.0.0.1 (default: 8866)",
        )
        add_argument("--no-browser", action="store_true", help="print the address, and do not open it")
        add_argument("--version", action=_VersionAction, nargs=0, help="show the version and exit")
    add_argument(
        "--segmentation",
        metavar="JSON",
        required=command == "predict",
        help="a saved segmentation, which gives the clusters and their names",
    )
    if command in ("describe", "report"):
        add_argument("--save-segmentation", metavar="JSON", help="save the segmentation, for predict")
        add_argument(
            "--against", default="all", metavar="WHAT", help="compare with: all (default), rest, or a cluster"
        )
    if command == "describe":
        add_argument(
            "--top",
            type=_parse_positive_integer,
            default=5,
            metavar="N",
            help="variables for each cluster (default: 5)",
        )
    if command == "report":
        add_argument(
            "-o", "--output", help="the report: .html, .xlsx, .pdf or .pptx; or the table: .csv or .parquet"
        )
        add_argument(
            "--data-output", metavar="FILE", help="the table with its clusters: .csv, .xlsx or .parquet"
        )
        add_argument("--template", metavar="FILE", help="a .pptx or .potx file with the design of the slides")
        add_argument("--title", help="the report's title (default: from FILE's name)")
        add_argument(
            "--include-rows",
            action="store_true",
            help="add the rows of the data, which are omitted by default",
        )
    if command == "predict":
        add_argument("-o", "--output", required=True, help="the file to write: .csv, .xlsx or .parquet")
        add_argument("--probabilities", action="store_true", help="add each cluster's probability")
    else:
        _add_request_arguments(parser)
    _add_read_arguments(parser)
    return parser


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(version(_PROGRAM))
        parser.exit()


def _add_request_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group("columns").add_argument
    add_argument("--labels", metavar="COL", help="each row's cluster; without it, clusters are found")
    add_argument("--weights", metavar="COL", help="each row's weight")
    add_argument(
        "--background", action="append", metavar="COL", help="describe, but do not cluster on (repeatable)"
    )
    add_argument(
        "--outcome",
        action="append",
        dest="outcomes",
        metavar="COL",
        help="summarize for every cluster, but do not cluster on (repeatable)",
    )
    add_argument("--ignore", action="append", dest="ignored", metavar="COL", help="exclude (repeatable)")
    add_argument(
        "--include",
        action="append",
        dest="included",
        metavar="COL",
        help="never exclude, or make background (repeatable)",
    )
    add_argument(
        "--type",
        action="append",
        type=_parse_column_type,
        dest="column_types",
        metavar="COL=TYPE",
        help="nominal, ordered, binary, numeric, date, duration, multiselect or text (repeatable)",
    )
    add_argument(
        "--bins",
        type=_parse_positive_integer,
        metavar="N",
        help="intervals for each numeric column (default: 6)",
    )

    add_argument = parser.add_argument_group("finding clusters").add_argument
    add_argument(
        "--clusters",
        type=_parse_positive_integer,
        dest="n_clusters",
        metavar="K",
        help="number of clusters (default: automatic)",
    )
    add_argument(
        "--method", choices=METHODS, metavar="NAME", help=f"{', '.join(METHODS)} (default: {DEFAULT_METHOD})"
    )
    add_argument(
        "--level",
        action="append",
        dest="levels",
        metavar="ANSWER",
        help="a level of a text rating scale, lowest first (repeatable)",
    )


def _add_read_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group(
        "reading the file (seldom needed: an error names the one to use)"
    ).add_argument
    add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    add_argument("--skip-rows", type=int, metavar="N", help="rows above the header")
    add_argument("--header-rows", type=int, metavar="N", help="rows of column names; 0 for none")
    add_argument(
        "--delimiter",
        type=lambda text: "\t" if text in ("tab", r"\t") else text,
        metavar="CHAR",
        help="a character, or tab",
    )
    add_argument("--encoding", metavar="NAME", help="such as cp1250 or cp1251")
    add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add_argument("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2024")
    add_argument(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a missing-value marker, replacing the defaults (repeatable)",
    )
    add_argument("--text", action="append", metavar="COL", help="keep as text (repeatable)")
