"""Parsing of survey text: questions and items, the order of answers, and checkbox and yes/no labels."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

from .quantities import sort_bands, sort_frequencies

MIN_SCALE_LEVELS = 3
MAX_SCALE_LEVELS = 30
_QUESTION_FIRST = re.compile(r".{24,}?(?::| -| –| \|) (?=\S)|.{24,}\? (?=[^?]*[^?.]$)")
_ITEM_FIRST = re.compile(r"(.+?) \((.{24,}[?.:]|.{40,})\)")
_UNCHECKED_LABELS = {"not selected", "not checked", "unchecked", "unticked", "not mentioned", "not chosen"}
_CHECKED_LABELS = {"selected", "checked", "ticked", "mentioned", "chosen"}
_NO_YES_PAIRS = [("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("0", "1")]
_OFF_SCALE_PHRASE = (
    r"(?:i(?: am|'m|'d| would)? )?(?:"
    r"(?:do|does|did|can|could) ?n?(?:'|o)?t (?:know|remember|recall|say|choose|answer|apply)"
    r"|do ?n[o']t understand (?:the|this) question"
    r"|(?:prefer|rather|choose|do ?n[o']t (?:wish|want)) (?:not )?(?:to )?(?:not )?"
    r"(?:say|answer|disclose|respond|state|specify)"
    r"|declined?(?: to (?:say|answer|state|respond))?|refus(?:ed|al)(?: to answer)?|skipped|unanswered"
    r"|no (?:answer|opinion|response|reply|idea)|not (?:applicable|answered|asked|stated|ascertained)|inapplicable"
    r"|(?:un|not )(?:sure|familiar)|n/a|n\.a|dk(?:/na)?|ns/nc"
    r"|wei(?:ß|ss) nicht|keine angabe|(?:je )?ne sai[st] pas|sans réponse|no (?:sabe|sé|contesta)|weet (?:ik )?niet)"
)
# One or more phrases, as in "Don't know / Refused", with an optional code, as in "97. Refused".
_OFF_SCALE = re.compile(rf"[\W\d]*{_OFF_SCALE_PHRASE}(?:(?:\W+or)?\W+{_OFF_SCALE_PHRASE})*[\W\d]*")
_MAX_OFF_SCALE_LENGTH = 80
# A phrase that fully matches a key is an ordinary answer if another answer contains a match of its value.
_COUNTERPARTS = {
    r".*familiar": r"\bfamiliar\b",
    r".*sure": r"\bsure\b",
    r"declined?|refus(ed|al)|skipped|unanswered|not answered|no (answer|response|reply)": (
        r"^(accept(ed)?|approved?|authori[sz]ed|granted|paid|settled|success(ful)?|succeeded|completed?|passed"
        r"|failed|pending|cancell?ed|confirmed|delivered|attended|signed|played|answered|responded|replied"
        r"|connected|busy|voicemail|improved|increased)$"
    ),
    # The code of Denmark, among other codes.
    r"dk": r"^(?!no$|na$|ok$|rf$)[a-z]{2}$",
}
# The score of common English answers. The first matching pattern applies.
_SCORES: dict[str, float] = {
    r"neither|neutral|undecided|sometimes|occasional|moderate|average|medium|fair\b": 0,
    r"never.*\bnot\b": -4,
    r"never|not at all|terrible": -3,
    r"\b(dis|un|not\b)|rarely|seldom|poor|bad|\blow|worse|oppose|negative": -1,
    r"always|excellent": 3,
    r"often|usually|frequent|agree|satisf|familiar|favou?r|like|important|good|high|better|support|positive": 1,
}
_INTENSIFIERS = {r"extremely|completely": 2.5, r"strongly|very": 2, r"slightly|somewhat": 0.5}


def split_question(name: Hashable) -> tuple[str, str]:
    """Split a column name into its item and the question that it shares with other columns, or "".

    >>> split_question("How do you see these people? Han Solo")
    ('Han Solo', 'How do you see these people?')
    >>> split_question("Yoda (How do you see these people?)")
    ('Yoda', 'How do you see these people?')
    """
    text = " ".join(str(name).split())
    if item_first := _ITEM_FIRST.fullmatch(text):
        return item_first[1], item_first[2]
    match = _QUESTION_FIRST.match(text)
    # A separator inside brackets does not end the question.
    if match is None or any(
        match[0].count(opening) > match[0].count(closing) for opening, closing in zip("([", ")]", strict=True)
    ):
        return text, ""
    return text[match.end() :], match[0].rstrip(" :|–-")


def is_no_yes_pair(first: str, second: str) -> bool:
    """Return whether the two labels mean no and yes, in that order."""
    no, yes = first.strip().lower(), second.strip().lower()
    return (no, yes) in _NO_YES_PAIRS or (is_unchecked_label(no) and not is_unchecked_label(yes))


def parse_boolean(value: object) -> int:
    """Return 0 if `value` means no, 1 if it means yes, and -1 otherwise."""
    text = str(value).strip().lower()
    if is_unchecked_label(text) or any(text == no for no, _ in _NO_YES_PAIRS):
        return 0
    return 1 if is_checked_label(text) or any(text == yes for _, yes in _NO_YES_PAIRS) else -1


def is_unchecked_label(answer: str) -> bool:
    """Return whether `answer` is the label of an unchecked checkbox."""
    return answer.lower() in _UNCHECKED_LABELS


def is_checked_label(answer: str) -> bool:
    """Return whether `answer` is a generic label of a checked checkbox, rather than its option."""
    return answer.lower() in _CHECKED_LABELS


def is_off_scale(answer: object) -> bool:
    """Return whether `answer` is a non-answer, such as "Don't know", "N/A" or "Prefer not to say"."""
    return (
        isinstance(answer, str) and 2 <= len(answer) <= _MAX_OFF_SCALE_LENGTH and _matches_off_scale(answer)
    )


# The columns of a survey repeat the same few answers.
@lru_cache(maxsize=1024)
def _matches_off_scale(answer: str) -> bool:
    return _OFF_SCALE.fullmatch(answer.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")) is not None


def find_off_scale_answers(answers: Iterable[object]) -> list[str]:
    """Return the off-scale `answers` of one question. "Declined" is an answer beside "Approved"."""
    texts = [answer for answer in answers if isinstance(answer, str)]
    off_scale = list(filter(is_off_scale, texts))
    others = [text.strip().lower() for text in texts if text not in off_scale] if off_scale else []
    return [
        text
        for text in off_scale
        if not any(
            re.fullmatch(phrase, text.strip().lower()) and any(map(re.compile(counterpart).search, others))
            for phrase, counterpart in _COUNTERPARTS.items()
        )
    ]


def infer_level_order(answers: Sequence[str]) -> tuple[list[str], bool]:
    """Sort the on-scale `answers` from lowest to highest, and return whether that order is certain.

    >>> infer_level_order(["Agree", "Disagree", "Don't know", "Neutral", "Strongly agree", "Strongly disagree"])
    (['Strongly disagree', 'Disagree', 'Neutral', 'Agree', 'Strongly agree'], True)
    """

    def match_score(patterns: dict[str, float], answer: str, default: float) -> float:
        return next(
            (value for pattern, value in patterns.items() if re.search(pattern, answer.lower())), default
        )

    off_scale = find_off_scale_answers(answers)
    scores = {
        answer: match_score(_SCORES, answer, math.inf) * match_score(_INTENSIFIERS, answer, 1)
        for answer in answers
        if answer not in off_scale
    }
    is_certain = len(set(scores.values()) - {math.inf}) == len(scores) >= MIN_SCALE_LEVELS
    return sorted(scores, key=scores.__getitem__), is_certain


def detect_scale_levels(answers: Sequence[str]) -> tuple[str, ...]:
    """Return the `answers` that form a known scale, bands or frequencies, lowest first, or else ().

    >>> detect_scale_levels(["$10,000 - $19,999", "$5,000 - $9,999", "Prefer not to say", "Under $5,000"])
    ('Under $5,000', '$5,000 - $9,999', '$10,000 - $19,999')
    >>> detect_scale_levels(["high school", "college", "none"])
    ()
    """
    return _detect_scale_levels(tuple(answers))


@lru_cache(maxsize=256)
def _detect_scale_levels(answers: tuple[str, ...]) -> tuple[str, ...]:
    levels, is_certain = infer_level_order(answers)
    if len(levels) < MIN_SCALE_LEVELS:
        return ()
    return tuple(sort_bands(levels) or sort_frequencies(levels) or levels * is_certain)
