"""Shorten column names and labels, without cutting a word or a bracket and without making two alike."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count, takewhile

from ...tables.schema.survey_text import split_question
from ...tables.schema.variables import Variable
from ...tables.sources.base import Source

MAX_LABEL_LENGTH = 72
# A part in brackets counts as one word.
_WORD = re.compile(r"(?:\([^()]*\)|\[[^\[\]]*\]|\S)+")
# A word with the separator that follows it. Underscores separate the words of an identifier.
_TOKEN = re.compile(r"[^\s_]*[\s_]+|[^\s_]+")


def take_words(text: str, max_length: int, *, from_end: bool = False) -> str:
    """Return the whole words at the start or the end of `text` that fit in `max_length` characters.

    >>> take_words("price (in 1,000 euros) last year", 18), take_words("a (b c) d", 6, from_end=True)
    ('price', 'd')
    """
    spans = [match.span() for match in _WORD.finditer(text)]
    if from_end:
        return text[
            min((start for start, _ in spans if len(text) - start <= max_length), default=len(text)) :
        ]
    return text[: max((stop for _, stop in spans if stop <= max_length), default=0)]


def truncate_label(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Fit `text` into one line of `max_length` characters by eliding its middle, keeping a survey item.

    >>> truncate_label("Han Solo (Please state whether you view the following characters favourably.)", 44)
    'Han Solo (Please state whether you view …)'
    """
    text = " ".join(text.split())
    if len(text) <= max_length:
        return text
    item, question = split_question(text)
    if text.startswith(f"{item} (") and len(item) <= max_length * 3 // 4:
        return f"{item} ({f'{take_words(question, max_length - len(item) - 5)} …'.lstrip()})"
    if text.startswith(item) or len(item) > max_length * 2 // 3:
        item = take_words(text, max_length // 2, from_end=True)
    head = take_words(
        text, max_length - len(item) - 3 if len(item) < 12 else min(max_length - len(item) - 3, 36)
    )
    if not head and not item:
        # A single long word.
        return f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"
    return f"{head} … {item}".strip()


def shorten_distinctly(texts: Sequence[str], shorten: Callable[[str], str]) -> list[str]:
    """Apply `shorten` to `texts`. Those that become equal are shortened again, without words that they share.

    >>> questions = ["How good was the food that we had on board?", "How good was the seat that we had on board?"]
    >>> shorten_distinctly(questions, lambda text: text[:12])
    ['…food that…', '…seat that…']
    """
    texts = list(texts)
    while True:
        labels, previous_texts = list(map(shorten, texts)), texts.copy()
        indices_by_label = defaultdict(list)
        for index, label in enumerate(labels):
            indices_by_label[label].append(index)
        for indices in indices_by_label.values():
            if len(set(group := [texts[index] for index in indices])) > 1:
                for index, text in zip(indices, _elide_common_words(group), strict=True):
                    texts[index] = text
        if texts == previous_texts:
            return labels


def elide_common_start(texts: Sequence[str]) -> list[str]:
    """Replace the words that all of `texts` start with by an ellipsis. Each keeps at least one word.

    >>> elide_common_start(["Episode I Menace", "Episode II Clones"])
    ['…I Menace', '…II Clones']
    """
    tokens = [_TOKEN.findall(text) for text in texts]
    start = min(_count_common_tokens(tokens), min(map(len, tokens)) - 1)
    return [_join_tokens(each, start, len(each)) for each in tokens] if start > 0 else list(texts)


def _count_common_tokens(tokens: list[list[str]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*tokens, strict=False))))


def _elide_common_words(texts: list[str]) -> list[str]:
    """Elide the words after those that tell `texts` apart, or else their common start. Either is shorter."""
    tokens = [_TOKEN.findall(text) for text in texts]
    n_common = _count_common_tokens(tokens)
    stop = next(n for n in count(n_common) if len({tuple(each[:n]) for each in tokens}) == len(set(texts)))
    # A text that was cut before keeps its end, which tells it from the texts of an earlier collision.
    heads = [
        text if "…" in text else _join_tokens(each, 0, stop + 1)
        for text, each in zip(texts, tokens, strict=True)
    ]
    for elided in (heads, elide_common_start(texts)):
        if sum(map(len, elided)) < sum(map(len, texts)):
            return elided
    return texts


def _join_tokens(tokens: list[str], start: int, stop: int) -> str:
    """Join a slice of `tokens`, with an ellipsis at each cut, and complete the brackets that a cut leaves open."""
    text = f"{'…' * (start > 0)}{''.join(tokens[start:stop]).strip(' _')}{'…' * (stop < len(tokens))}"
    n_open = text.count("(") - text.count(")")
    return f"{'(' * -n_open}{text}{')' * n_open}"


def get_distinct_variable(source: Source, variable_index: int) -> Variable:
    """Return a variable for use in text. If its truncated name would equal another's, the name is shortened."""
    variable = source.variables[variable_index]
    labels = source.get_or_create(_shorten_names, lambda: _shorten_names(source))
    return replace(variable, question=labels[variable_index]) if variable_index in labels else variable


def _shorten_names(source: Source) -> dict[int, str]:
    names = {index: str(variable.display_name) for index, variable in enumerate(source.variables)}
    names = {index: name for index, name in names.items() if len(name) > MAX_LABEL_LENGTH}
    labels = shorten_distinctly(list(names.values()), truncate_label)
    return {
        index: label
        for (index, name), label in zip(names.items(), labels, strict=True)
        if label != truncate_label(name)
    }
