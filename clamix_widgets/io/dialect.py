"""The encoding and the dialect of a text file. chardet detects the first, and CleverCSV the second."""

import io
import re
from contextlib import suppress
from itertools import dropwhile, islice

import chardet
import clevercsv

from .options import AmbiguousFileError, ReadOptions

# With more candidate code pages, the detector decodes a single £ as Cyrillic and Größe as Chinese.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_CODE_PAGES = {
    "cp1251": "Cyrillic",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
    "cp1253": "Greek",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1252": "Western European",
}
_NON_ASCII_RUN = re.compile(rb"(?:[\x81-\x83][\x40-\x7e]|[\x80-\x9f\xa1-\xff])+")
_MAX_CHECKED_RUNS = 1000
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SNIFFED_RECORD_COUNT = 40
_MAX_SNIFFED_LINES = 400
_MALFORMED_QUOTED_CELL = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*+" *(?:\t|$))')


def detect_encoding(data: bytes, options: ReadOptions) -> str:
    """Return the encoding of `data`, or raise if only `options.encoding` can decide it."""
    if options.encoding:
        return options.encoding
    # The only non-ASCII byte may be in the last row, so a file that has any is scanned in full.
    max_bytes = chardet.DEFAULT_MAX_BYTES if data.isascii() else len(data)
    name = chardet.detect(data, max_bytes=max_bytes, include_encodings=_ENCODINGS)["encoding"]
    if name is None:
        raise ValueError(
            "The file is not text. If it is a workbook or a Parquet file, give it that extension."
        )
    if name == "Windows-1252":
        _check_western_text(data)
        options.notes.append("The text is read as Western European, Windows-1252 (option: encoding).")
    # pandas parses in parallel only if the encoding is named UTF-8.
    return "utf-8" if name == "ascii" else name


def _check_western_text(data: bytes) -> None:
    """Raise if whole words of `data` are non-ASCII. In Western text, such characters are isolated."""
    runs = [match[0] for match in islice(_NON_ASCII_RUN.finditer(data), _MAX_CHECKED_RUNS)]
    words = [run for run in runs if len(set(run)) > 2]
    if 2 * sum(map(len, words)) > sum(map(len, runs)):
        word, choices = max(words, key=len)[:24], {}
        for encoding, script in _CODE_PAGES.items():
            with suppress(UnicodeError):
                choices[encoding] = f"{script}: {word.decode(encoding)}"
        cause = "The file is not Unicode, and does not state its code page."
        raise AmbiguousFileError(cause, "encoding", choices or _CODE_PAGES)


def detect_delimiter(lines: io.TextIOWrapper, options: ReadOptions) -> str:
    """Detect the delimiter from the leading records of `lines`."""
    start = options.skip_rows or 0
    sample, record_count, is_in_quotes = list[str](), 0, False
    for line in islice(lines, start, start + _MAX_SNIFFED_LINES):
        sample.append(line)
        # A quoted cell may span lines, and a sample that ends inside one has no consistent dialect.
        is_in_quotes ^= line.count('"') % 2 == 1
        record_count += not is_in_quotes
        if record_count == _SNIFFED_RECORD_COUNT:
            break
    dialect = clevercsv.Sniffer().sniff("".join(sample).replace("\0", ""), list(_DELIMITERS))
    if dialect is None:
        raise AmbiguousFileError("The delimiter could not be detected.", "delimiter", _DELIMITERS)
    # A single-column file has no delimiter. A tab does not split values such as 1,5.
    return dialect.delimiter or "\t"


def has_literal_quotes(file: io.TextIOWrapper) -> bool:
    """Return whether a tab-separated file has no quoting: each line is a full row, and a quote is unbalanced."""
    file.seek(0)
    lines = list(dropwhile(lambda line: "\t" not in line, filter(str.strip, file)))
    is_rectangular = len({line.count("\t") for line in lines}) == 1
    return is_rectangular and any(_MALFORMED_QUOTED_CELL.search(line) for line in lines if '"' in line)
