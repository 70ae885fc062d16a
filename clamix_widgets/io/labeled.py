"""SPSS and Stata readers. Measurement levels, value labels and display formats determine the dtypes."""

import io
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from ..tables.schema.survey_text import detect_scale_levels, find_off_scale_answers
from .cells import mask_missing_values, normalize_text
from .dates import convert_to_times_of_day
from .options import ReadOptions
from .result import OriginalCells, ReadResult, SharedDict

# A 0-10 scale may label only its endpoints and midpoint. With more unlabeled values, the column is numeric.
_MAX_UNLABELED_VALUES = 11
_MAX_ANCHOR_LABELS = 3
_SPSS_EPOCH, _STATA_EPOCH = np.datetime64("1582-10-14", "us"), np.datetime64("1960-01-01", "us")
_SPSS_DATE_FORMAT = re.compile(r"(?:[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*")
_SPSS_DURATION_FORMAT = re.compile(r"([DM]?)TIME[\d.]*")
_STATA_DATE_FORMAT = re.compile(r"%-?(?:t([cCdwmqh])|d)")
_MONTHS_PER_PERIOD = {"m": 1, "q": 3, "h": 6}


def read_spss(source: Path | bytes, options: ReadOptions) -> ReadResult:
    """Read an SPSS file."""
    return _read_labeled(pyreadstat.read_sav, "SPSS", source, options)


def read_stata(source: Path | bytes, options: ReadOptions) -> ReadResult:
    """Read a Stata file."""
    return _read_labeled(pyreadstat.read_dta, "Stata", source, options)


def _read_labeled(read: Any, format_name: str, source: Path | bytes, options: ReadOptions) -> ReadResult:
    data = source.read_bytes() if isinstance(source, Path) else source

    def read_file(**arguments: bool) -> tuple[pd.DataFrame, Any]:
        try:
            # pyreadstat's own conversion wraps durations at 24 hours, and skips months and quarters.
            return read(
                io.BytesIO(data), encoding=options.encoding, disable_datetime_conversion=True, **arguments
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError(f"The file is not a readable {format_name} file ({error}).") from None

    stored, metadata = read_file()
    # pyreadstat reports the declared missing codes only with `user_missing=True`.
    missing_ranges = read_file(metadataonly=True, user_missing=True)[1].missing_ranges
    measures = _get_measures(stored, metadata)
    columns, labels_by_column = {}, {}
    for name, column in stored.items():
        is_text = metadata.readstat_variable_types[name] == "string"
        column = column.str.strip().replace("", None) if is_text else pd.to_numeric(column)
        labels = {
            code: normalize_text(label)
            for code, label in metadata.variable_value_labels.get(name, {}).items()
            # Stata's missing codes .a to .z appear as string keys in a numeric column's labels.
            if isinstance(code, str) == is_text
            and not any(bounds["lo"] <= code <= bounds["hi"] for bounds in missing_ranges.get(name, ()))
        }
        missing_codes = _find_missing_codes(labels, options)
        column = mask_missing_values(column.mask(column.isin(missing_codes)), options)
        labels = {code: label for code, label in labels.items() if code not in missing_codes}
        if not is_text:
            column = _apply_format(column, metadata.original_variable_types[name])
        if name not in options.text and (is_text or column.dtype.kind in "if"):
            column, labels_by_column[name] = _apply_declarations(column, labels, measures.get(name), options)
        columns[name] = column
    table = pd.DataFrame(columns, copy=False)
    table.attrs["questions"] = SharedDict(
        {name: normalize_text(text) for name, text in metadata.column_names_to_labels.items() if text}
    )
    if sets := _get_multiple_response_sets(metadata, labels_by_column):
        table.attrs["multiple_response_sets"] = sets

    def load_original() -> OriginalCells:
        cells, full_metadata = read_file(user_missing=True)
        for name, column in cells.items():
            if column.dtype.kind in "if":
                column = _apply_format(column, full_metadata.original_variable_types[name])
            if column.dtype.kind == "f" and not _has_fractions(column) and column.abs().max() < 2**53:
                column = column.astype("Int64")  # SPSS stores whole numbers as floats.
            if labels := full_metadata.variable_value_labels.get(name):
                values = [None if pd.isna(value) else labels.get(value, value) for value in column.tolist()]
                column = pd.Series(values, dtype=object)
            cells[name] = column
        return OriginalCells(cells)

    return ReadResult(table, load_original)


def _find_missing_codes(labels: Mapping[Any, str], options: ReadOptions) -> list[Any]:
    """Return the labeled codes that `options.missing` lists, by code or by label."""
    if not options.missing or not labels:
        return []
    is_missing = mask_missing_values(pd.Series(list(labels)), options).isna()
    return [
        code for code, flag in zip(labels, is_missing, strict=True) if flag or labels[code] in options.missing
    ]


def _get_measures(table: pd.DataFrame, metadata: Any) -> dict[str, str]:
    """Return the declared measurement levels. A file that calls even fractions nominal, and nothing else, has none."""
    measures = {name: measure for name, measure in metadata.variable_measure.items() if measure != "unknown"}
    is_default = set(measures.values()) == {"nominal"} and any(
        _has_fractions(table[name]) for name in measures
    )
    return {} if is_default else measures


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def _apply_format(column: pd.Series, display_format: str | None) -> pd.Series:
    """Convert a numeric column to dates, times of day or durations, if `display_format` declares them."""

    def to_durations(counts: pd.Series, seconds_per_unit: float) -> pd.Series:
        microseconds = counts.astype(float) * (seconds_per_unit * 1e6)
        return pd.Series(microseconds.round().to_numpy().astype("m8[us]"), name=column.name)

    display_format = display_format or ""
    if _SPSS_DATE_FORMAT.fullmatch(display_format):
        return to_durations(column, 1) + _SPSS_EPOCH
    if match := _SPSS_DURATION_FORMAT.fullmatch(display_format):
        return to_durations(column, 1) if match[1] else convert_to_times_of_day(to_durations(column, 1))
    if not (match := _STATA_DATE_FORMAT.match(display_format)):
        return column
    unit = (match[1] or "d").lower()
    if unit == "c":
        durations = to_durations(column, 1e-3)
        times = convert_to_times_of_day(durations) if re.match(r"%-?t.[Hh]", display_format) else durations
        return times + _STATA_EPOCH if times.dtype.kind == "m" else times
    if unit == "d":
        return to_durations(column, 86_400) + _STATA_EPOCH
    # Stata's year has exactly 52 weeks, the first of which starts on 1 January.
    months = column // 52 * 12 if unit == "w" else column * _MONTHS_PER_PERIOD[unit]
    starts = np.datetime64("1960-01") + months.to_numpy(float, na_value=np.nan).astype("m8[M]")
    dates = pd.Series(starts.astype("M8[us]"), name=column.name)
    return dates + to_durations(column % 52, 7 * 86_400) if unit == "w" else dates


def _apply_declarations(
    column: pd.Series, labels: Mapping[Any, str], measure: str | None, options: ReadOptions
) -> tuple[pd.Series, dict[Any, Any]]:
    """Apply the value labels and the measurement level. Also return the category of each code, if any."""
    is_text = column.dtype.kind == "O"
    if not labels and (is_text or measure != "nominal"):
        return column, {}
    values = set(column.dropna().unique().tolist())
    unlabeled = values - set(labels)
    is_nominal = measure == "nominal" and 2 * len(values) <= column.count() and not _has_fractions(column)
    if not labels:
        if not is_nominal:
            return column, {}
        categories = pd.Index(sorted(values))
        category_codes = categories.get_indexer(column)
        return pd.Series(pd.Categorical.from_codes(category_codes, categories.map(int))), {}
    off_scale = _find_off_scale_codes(labels, unlabeled)
    anchor_count = len(labels) - len(off_scale)
    has_many_unlabeled = len(unlabeled) > (_MAX_UNLABELED_VALUES if anchor_count else 0)
    if not (is_text or is_nominal) and (has_many_unlabeled or any(value % 1 for value in unlabeled)):
        return _mask_off_scale_codes(column, labels, off_scale, options), {}
    scale = sorted({*labels, *unlabeled}.difference(off_scale))
    used_off_scale = [code for code in off_scale if code in values]
    category_by_code = _name_categories([*scale, *used_off_scale], labels)
    names = list(category_by_code.values())
    if measure is None:
        is_anchored = bool(unlabeled) and anchor_count <= _MAX_ANCHOR_LABELS
        is_ordered = is_anchored or len(detect_scale_levels(names[: len(scale)])) == len(scale)
    else:
        is_ordered = measure != "nominal"
    category_codes = pd.Index(list(category_by_code)).get_indexer(column)
    categorical = pd.Categorical.from_codes(category_codes, names, ordered=is_ordered)
    return pd.Series(categorical), category_by_code


def _find_off_scale_codes(labels: Mapping[Any, str], unlabeled: set[Any]) -> list[Any]:
    """Return the codes of answers such as "Don't know". One between other codes is the scale's midpoint."""
    off_scale = find_off_scale_answers(labels.values())
    candidates = {code for code, label in labels.items() if label in off_scale}
    scale = {*labels, *unlabeled} - candidates
    if not scale:
        return []
    low, high = min(scale), max(scale)
    return sorted(code for code in candidates if not low < code < high)


def _mask_off_scale_codes(
    column: pd.Series, labels: Mapping[Any, str], off_scale: list[Any], options: ReadOptions
) -> pd.Series:
    """Make the `off_scale` codes of a numeric column missing, unless `options.missing` replaces the defaults."""
    masked_codes = off_scale if options.missing is None else []
    used_codes = [code for code in labels if (column == code).any()]
    for is_masked, outcome in ((True, "reads {} as missing"), (False, "keeps {} as numbers")):
        texts = [f"{code:g} ({labels[code]})" for code in used_codes if (code in masked_codes) == is_masked]
        if texts:
            options.notes.append(
                f"Column {column.name!r} {outcome.format(', '.join(texts))} (option: missing)."
            )
    return column.mask(column.isin(masked_codes))


def _name_categories(codes: list[Any], labels: Mapping[Any, str]) -> dict[Any, str]:
    """Map each code to its label, or to its own text. A repeated label gets its code as a suffix."""
    texts = {code: code if isinstance(code, str) else f"{code:.15g}" for code in codes}
    names = {code: labels.get(code) or text for code, text in texts.items()}
    name_counts = Counter(names.values())
    return {
        code: f"{name} ({texts[code]})" if name_counts[name] > 1 else name for code, name in names.items()
    }


def _get_multiple_response_sets(metadata: Any, categories_by_column: Mapping[Any, Mapping]) -> SharedDict:
    """Return the label, the columns and the values that mean "selected" of each multiple-response set."""
    # SPSS names are case-insensitive, and the sets store them in lowercase.
    column_by_key = {name.lower(): name for name in metadata.column_names}
    sets = SharedDict()
    for name, definition in metadata.mr_sets.items():
        columns = [
            column_by_key[key] for key in map(str.lower, definition["variable_list"]) if key in column_by_key
        ]
        if columns:
            code = definition["counted_value"]
            # Each column may label the counted code with its own option.
            counted_values = {c: categories_by_column.get(c, {}).get(code, code) for c in columns}
            sets[name.lstrip("$")] = {
                "label": normalize_text(definition["label"] or ""),
                "columns": columns,
                "counted_values": counted_values if definition["is_dichotomy"] else None,
            }
    return sets
