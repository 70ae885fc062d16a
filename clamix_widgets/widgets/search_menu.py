"""The kernel side of js/search.js: a menu that lists only the choices that match the typed text."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any

import traitlets

from .assets import read_asset
from .channel import Channel

_MAX_LISTED_MATCHES = 50


class SearchMenu(Channel):
    """A combo box. The choices stay in the kernel, so their number does not affect the page."""

    _esm = read_asset("search.js")

    label = traitlets.Unicode().tag(sync=True)
    text = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        label: str,
        get_choices: Callable[[], Sequence[tuple[str, Any]]],
        set_value: Callable[[Any], object],
    ) -> None:
        super().__init__(label=label)
        self._get_choices, self._set_value = get_choices, set_value
        self.on_msg(self._receive_message)

    def _receive_message(self, _: object, message: dict[str, Any], buffers: object) -> None:
        choices = self._get_choices()
        indices, match_count = find_matches([text for text, _ in choices], message["query"])
        if "rank" not in message:
            texts = [choices[index][0] for index in indices]
            self.send({"query": message["query"], "texts": texts, "match_count": match_count})
        elif message["rank"] < len(indices):
            self._set_value(choices[indices[message["rank"]]][1])


def find_matches(texts: Sequence[str], query: str) -> tuple[list[int], int]:
    """Find the `texts` that contain every word of `query`, ignoring case: equal ones first, then by prefix.

    Return the indices of the first matches, and the number of all matches.
    """
    query = query.strip().casefold()
    words = query.split()
    matches = [
        (text != query, not text.startswith(query), index)
        for index, text in enumerate(map(str.casefold, texts))
        if all(map(text.__contains__, words))
    ]
    return [index for *_, index in heapq.nsmallest(_MAX_LISTED_MATCHES, matches)], len(matches)
