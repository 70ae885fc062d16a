"""The options of a set-valued question: a multi-select answer, a list of tags, or the terms of a text."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

type SetKind = Literal["delimited", "list", "checkboxes", "choices", "terms"]


@dataclass(frozen=True)
class OptionSet:
    """A question whose answer is a set of options. Each option is a binary `Variable`.

    Parameters
    ----------
    kind : {"delimited", "list", "checkboxes", "choices", "terms"}
        How the table stores the answers. With "choices", each of several columns holds one option.
    columns : tuple of hashable
        The columns that hold them. A row in which all are blank did not answer.
    title : str
        The wording of the question.
    delimiter : str, default=""
        The separator of the options in a cell, if `kind` is "delimited".
    n_options : int, default=0
        The number of options in the data. For terms, it is the size of the vocabulary.
    """

    kind: SetKind
    columns: tuple[Hashable, ...]
    title: str
    delimiter: str = ""
    n_options: int = 0


@dataclass(frozen=True)
class Option:
    """One option of an `OptionSet`.

    Parameters
    ----------
    value : hashable
        The option's text, list element or term. For a checkbox, it is the cell of a checked row.
    option_set : OptionSet
        The question.
    label : str
        The option's text.
    """

    value: Any
    option_set: OptionSet
    label: str

    @property
    def pattern(self) -> str:
        """A regular expression that occurs in exactly the delimited cells that hold the option."""
        delimiter = _escape_pattern(self.option_set.delimiter)
        separator = rf"\s*{delimiter}\s*"
        parts = (_escape_pattern(part.strip()) for part in self.value.split(self.option_set.delimiter))
        return rf"(?:^|{delimiter})\s*{separator.join(parts)}\s*(?:{delimiter}|$)"


def _escape_pattern(text: str) -> str:
    """Escape only metacharacters. `re.escape` also escapes spaces, which not every SQL engine accepts."""
    return re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", text)
