"""Recognition of the columns that a survey tool adds to its export, from the column names."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

_TIMESTAMP = "a timestamp of the response"
_DURATION = "the time taken to respond"
_PROGRESS = "the progress or status of the response"
_LOCATION = "the location of the respondent's device"
_DISTRIBUTION = "how the survey was distributed or displayed"
_CONTACT = "the respondent's identity"


@dataclass(frozen=True)
class SurveyTool:
    """The column names of one tool, as regular expressions on names without case, spaces or punctuation.

    Names such as "Status" also occur in other tables, so `patterns` apply only if every one of
    `signatures` matches a column.
    """

    name: str
    signatures: tuple[str, ...]
    patterns: dict[str, str]


_QUALTRICS_TIMER = r".+(firstclick|lastclick|pagesubmit)"
_SURVEY_TOOLS = (
    SurveyTool(
        "Qualtrics",
        (rf"durationinseconds|recordeddate|distributionchannel|qtotalduration|{_QUALTRICS_TIMER}",),
        {
            r"startdate|enddate|recordeddate": _TIMESTAMP,
            r"durationinseconds|qtotalduration": _DURATION,
            rf"{_QUALTRICS_TIMER}|(q.*|.*tim(e|er|ing).*)clickcount": "a page timer",
            r"status|responsetype|progress|finished|lastseenquestionids?": _PROGRESS,
            r"q(recaptcha|relevantid|ballotbox|straightlining|unanswered|duplicate).*": "a response quality check",
            r"ipaddress|location(latitude|longitude|accuracy)": _LOCATION,
            r"distributionchannel|userlanguage|(q\d+|.*meta.*)(browser|version|operatingsystem|resolution)"
            r"|(q|fl)\d+do(\d*|[qf].*)|.*displayorder.*": _DISTRIBUTION,
            r"responseid|recipient(lastname|firstname|email)|external(data)?reference": _CONTACT,
        },
    ),
    SurveyTool(
        "SurveyMonkey",
        (r"collector(id|nm)",),
        {
            r"startdate|enddate|datecreated|datemodified": _TIMESTAMP,
            r"ipaddress": _LOCATION,
            r"collector(id|nm)": _DISTRIBUTION,
            r"respondentid|emailaddress|firstname|lastname|custom(data)?1?": _CONTACT,
        },
    ),
    SurveyTool(
        "Microsoft Forms",
        (r"starttime", r"completiontime", r"email|name"),
        {r"starttime|completiontime|lastmodifiedtime": _TIMESTAMP, r"id|email|name": _CONTACT},
    ),
)
# Google Forms adds one column, the first, and names it in the language of the form's owner.
_GOOGLE_FORMS_TIMESTAMPS = frozenset(
    {
        "Timestamp", "Zeitstempel", "Horodateur", "Horodatage", "Marca temporal", "Carimbo de data/hora",
        "Informazioni cronologiche", "Tijdstempel", "Sygnatura czasowa", "Tidstämpel", "Zaman damgası",
        "Отметка времени", "タイムスタンプ", "타임스탬프", "时间戳记", "時間戳記",
    }
)  # fmt: skip
_SEPARATORS = re.compile(r"[\W_]+")


def find_metadata_columns(columns: Iterable[Hashable]) -> dict[Hashable, str]:
    """Return the reason why each survey tool column among `columns` should not be a clustering input.

    >>> find_metadata_columns(["Progress", "Duration (in seconds)", "Q1"])["Progress"]
    'survey metadata (Qualtrics): the progress or status of the response'
    >>> find_metadata_columns(["Progress", "StartDate", "EndDate"])
    {}
    """
    keys = {name: _SEPARATORS.sub("", name).casefold() for name in columns if isinstance(name, str)}
    reasons: dict[Hashable, str] = {}
    if (first := next(iter(keys), None)) in _GOOGLE_FORMS_TIMESTAMPS:
        reasons[first] = f"survey metadata (Google Forms): {_TIMESTAMP}"
    for tool in _SURVEY_TOOLS:
        if all(any(map(re.compile(signature).fullmatch, keys.values())) for signature in tool.signatures):
            for pattern, description in tool.patterns.items():
                matches = [name for name, key in keys.items() if re.fullmatch(pattern, key)]
                reasons |= dict.fromkeys(matches, f"survey metadata ({tool.name}): {description}")
    return {name: reasons[name] for name in keys if name in reasons}
