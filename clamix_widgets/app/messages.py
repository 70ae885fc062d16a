"""Rewording of the library's notes and errors, which name Python parameters, for the terminal and the form."""

import os
import re
import shlex
import sys
from typing import Literal, NamedTuple

lazy from ..io.options import AmbiguousFileError

type Interface = Literal["terminal", "form"]


class _Term(NamedTuple):
    """The equivalents of a parameter. In the form, `advice` replaces a sentence that advises on it."""

    flag: str
    field: str
    advice: str = ""


READ_OPTION_LABELS = frozendict(
    sheet="Sheet",
    skip_rows="Skip rows",
    header_rows="Header rows",
    encoding="Encoding",
    delimiter="Delimiter",
    decimal="Decimal mark",
    date_order="Dates",
    missing="Missing",
    text="Keep as text",
)
_COLUMN_ADVICE = "Click a column's type to change its type, order or missing values."
_TERMS = {
    **{
        name: _Term(f"--{name.replace('_', '-')}", f"“{label}”") for name, label in READ_OPTION_LABELS.items()
    },
    **dict.fromkeys(["n_clusters", "n_components"], _Term("--clusters", "the number of clusters")),
    **dict.fromkeys(["weights", "sample_weight"], _Term("--weights", "the weights column")),
    **dict.fromkeys(["level", "levels"], _Term("--level", "the order", _COLUMN_ADVICE)),
    "method": _Term("--method", "the method"),
    "labels": _Term("--labels", "the labels column"),
    "outcomes": _Term("--outcome", "the outcome role"),
    "bins": _Term("--bins", "the number of intervals"),
    "include": _Term("--include", "its role", "Clustering needs a column whose values vary."),
    "column_types": _Term("--type", "the type setting", _COLUMN_ADVICE),
    "missing_values": _Term("--missing", "the missing values", _COLUMN_ADVICE),
}
# Quoted text comes from the user's file, and is never reworded.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
_SENTENCE = re.compile(rf"(?:{_QUOTED}|.)+?(?:\.(?= |$)|$)")
_IDENTIFIERS = "|".join(name for name in _TERMS if "_" in name)
_TOKEN = re.compile(
    rf"{_QUOTED}"
    r"|(?P<diagnostic> \((?:n_samples|shape)=(?:[^()]|\([^()]*\))*\))"
    r"|(?P<example>, as in \w+\([^()]*\))"
    r"|\(option: (?P<option>\w+)\)"
    rf"|\b(?P<keyword>{'|'.join(_TERMS)})=(?P<value>\[[^]]*\]|{_QUOTED}|[\w.]*\w)"
    rf"|(?P<name>\b(?:{_IDENTIFIERS})\b|(?<= in )(?:levels|bins)(?=[.,]))"
    r"|(?P<code>\b[a-z_]+=|\w\(\))"
)
_CONTROL_CHARACTERS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " ")


def strip_control_characters(line: str) -> str:
    """Replace control characters with spaces, so that text from a file cannot send terminal escape sequences."""
    return line.translate(_CONTROL_CHARACTERS)


def print_note(note: object, *_: object) -> None:
    """Print a non-empty `note` as one line of standard error. This can replace `warnings.showwarning`."""
    if text := strip_control_characters(reword_message(str(note), "terminal")):
        print(f"Note: {text}", file=sys.stderr)


def format_error(error: Exception, interface: Interface) -> str:
    """Format `error` as one line in the terms of `interface`."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "There is not enough memory for this table."
    if isinstance(error, AmbiguousFileError):
        return error.cause if interface == "form" else error.format_message(_format_argument)
    return reword_message(str(error), interface)


def reword_message(message: str, interface: Interface) -> str:
    """Replace the parameters in `message` with flags or form fields, and drop advice that has no equivalent."""
    sentences = []
    for index, sentence in enumerate(map(str.strip, _SENTENCE.findall(" ".join(message.split())))):
        tokens = list(_TOKEN.finditer(sentence))
        # The first sentence states the cause, and the others give advice.
        if index and any(token["code"] for token in tokens):
            continue
        names = [token["keyword"] or token["name"] or token["option"] for token in tokens]
        advice = [_TERMS[name].advice for name in names if name in _TERMS and _TERMS[name].advice]
        if index and advice and interface == "form":
            sentences.append(advice[0])
            continue
        text = _TOKEN.sub(lambda token: _reword_token(token, interface), sentence)
        sentences.append(text if text[0] == sentence[0] else text[0].upper() + text[1:])
    return " ".join(dict.fromkeys(sentences))


def quote_argument(text: str) -> str:
    """Quote `text` for a shell. Double quotes are preferred, because cmd.exe passes single quotes on."""
    if re.fullmatch(r"[\w@+=:,./-]+", text):
        return text
    if os.name == "nt":
        return '"' + text.replace('"', '""') + '"'
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def _reword_token(token: re.Match[str], interface: Interface) -> str:
    if token["diagnostic"] or token["example"]:
        row_count = re.search(r"n_samples=(\d+)", token[0])
        return f" ({int(row_count[1]):,} {'row' if row_count[1] == '1' else 'rows'})" if row_count else ""
    term = _TERMS.get(token["option"] or token["keyword"] or token["name"])
    if term is None:
        return token[0]
    if token["option"]:
        return f"(option: {term.flag if interface == 'terminal' else term.field})"
    value = "" if (token["value"] or "[").startswith("[") else token["value"].strip("'\"")
    if interface == "terminal":
        return f"{term.flag} {quote_argument(value)}" if value else term.flag
    return f"{term.field} ({value})" if value else term.field


def _format_argument(option: str, value: object) -> str:
    return f"{_TERMS[option].flag} {'tab' if value == '\t' else quote_argument(str(value))}"
