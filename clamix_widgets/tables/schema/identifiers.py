"""Recognition of columns that identify rather than measure: serial numbers, codes, names and free text."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "identifier", "serial", "unnamed"}
_ID_SUFFIXES = {"no", "nr", "num", "number", "code"}
# "Number" alone can mean a count, and "index" an amount, so a column whose values repeat needs a narrower name.
_CODE_NAME = re.compile(
    r"(.* )?(id|uid|identifier|(?<!of )(?<!to )code|zip|zipcode|postcode|postalcode"
    r"|plz|postleitzahl|cep|fips|sku|naics|ean|upc)"
    r"|(id|codigo) .*|code (postal|insee|commune|departement|region|pays|client|produit|article|magasin)"
    r"|(.* )?(store|shop|branch|dept|account|customer|product|item|phone|route|ward) (no|nr|nbr|num|number)"
    r"|(store|shop|branch|customer|user|product|item|region|site)id"
)
# With one of these words, the code is what was counted or grouped by, as in "sales per sku".
_AMOUNT_WORDS = {"per", "by", "in", "how", "n", "count", "total", "sum", "mean", "avg", "years", "hours"}
_PERSONAL_NAME = re.compile(
    r"(.* )?((first|last|given|family|full|middle|maiden|sur|fore|nick|user) ?name|[fl]name|ip ?address"
    r"|(tele)?phone (no|number)|vorname|nachname|prenom|apellidos?)"
    r"|(.* )?(your|customer|client|contact|respondent|participant|patient|employee|student|person|member) name"
)
# These can also head a few categories, such as species or customer types.
_ROLE_NAME = re.compile(
    r"names?|nom|nombre|naam|nome"
    r"|(.* )?(author|agent|assignee|child|contact|customer|doctor|driver|employee|interviewer|maintainer|manager"
    r"|nurse|owner|parent|patient|physician|rep|salesperson|student|supervisor|teacher)( name)?"
    r"|(.* )?(\w+ed by|assigned to)"
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_PROPER_NAME = re.compile(r"(?:[^\W\d_]|[ ,.'-]){2,60}")
_MAX_NAME_WORDS = 4
_MIN_PERSONAL_VALUES = 20
_MAX_ROWS_PER_VALUE = 3
_MIN_TEXT_VALUES = 30
_LOWER_CASE_WORD = re.compile(r"(?<!\S)[a-zß-öø-ÿа-я]+[.,;:!?]?(?!\S)")
_MIN_MATCHING_RATIO = 0.9


# Several tests read the name of the same column in succession.
@lru_cache(maxsize=64, typed=True)
def split_words(name: Hashable) -> tuple[str, ...]:
    """Split a column name in snake case, camel case or plain text into lower-case words."""
    return tuple(map(str.lower, _WORD.findall(str(name))))


def has_serial_name(name: Hashable) -> bool:
    """Return whether distinct integers in a column of this name are serial numbers."""
    words = split_words(name)
    return bool(_ID_WORDS.intersection(words[:1] + words[-1:]) or _ID_SUFFIXES.intersection(words[-1:]))


def has_code_name(name: Hashable) -> bool:
    """Return whether integers in a column of this name are codes, such as postcodes or store ids."""
    words = split_words(name)
    return _AMOUNT_WORDS.isdisjoint(words) and _CODE_NAME.fullmatch(" ".join(words)) is not None


def has_timestamp_name(name: Hashable) -> bool:
    """Return whether 19-digit integers in a column of this name are nanoseconds rather than ids."""
    return not {"time", "timestamp", "ts", "date", "at", "epoch", "ns"}.isdisjoint(split_words(name)[-1:])


def is_personal_column(name: Hashable, values: Sequence[Any], n_present: int) -> bool:
    """Return whether the distinct `values` of `n_present` cells are people's names or contact details.

    Without a header that says so, they are many capitalized names that few rows share. Place names can match too.
    """
    texts = [value.strip() for value in values[:1000] if isinstance(value, str)]
    if len(texts) <= 2 or {"yes", "no"}.issubset(map(str.lower, texts)):
        return False
    header, is_numerous = " ".join(split_words(name)), len(values) >= _MIN_PERSONAL_VALUES
    is_distinct = len(values) * _MAX_ROWS_PER_VALUE >= n_present
    if _PERSONAL_NAME.fullmatch(header) or ((is_numerous or is_distinct) and _ROLE_NAME.fullmatch(header)):
        return True
    min_matches = _MIN_MATCHING_RATIO * len(texts)
    if sum(_EMAIL.fullmatch(text) is not None for text in texts if "@" in text) >= min_matches:
        return True
    return is_numerous and is_distinct and sum(map(_is_proper_name, texts)) >= min_matches


def is_free_text(values: Sequence[Any], n_present: int) -> bool:
    """Return whether the distinct `values` of `n_present` cells are sentences rather than categories or names."""
    if len(values) < _MIN_TEXT_VALUES:
        return False
    texts = [str(value) for value in values[:: len(values) // 1000 + 1]]
    mean_words = sum(len(_LOWER_CASE_WORD.findall(text)) for text in texts) / len(texts)
    # The answers of a closed question are also phrases, but they are short, and many rows share each.
    return mean_words >= (2 if len(values) * _MAX_ROWS_PER_VALUE >= n_present else 6)


def _is_proper_name(text: str) -> bool:
    words = text.split()
    return (
        _PROPER_NAME.fullmatch(text) is not None
        and len(words) <= _MAX_NAME_WORDS
        and all(word[0].isupper() for word in (words[0], words[-1]))
    )
