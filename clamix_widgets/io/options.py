"""The options of `read_table`, and the error raised when an option is required."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """The options of one `read_table` call. The readers append their warnings to `notes`."""

    sheet: str | int | None = None
    skip_rows: int | None = None
    header_rows: int | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] | None = None
    text: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, choices in (("decimal", (".", ",")), ("date_order", ("dmy", "mdy"))):
            if getattr(self, name) not in (None, *choices):
                raise ValueError(
                    f"{name} must be {choices[0]!r} or {choices[1]!r}, not {getattr(self, name)!r}."
                )
        for name in ("skip_rows", "header_rows"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int) or value < 0):
                raise ValueError(f"{name} must be a non-negative integer, not {value!r}.")
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise ValueError(f"delimiter must be one character, not {self.delimiter!r}.")


class AmbiguousFileError(ValueError):
    """A file has several valid interpretations, and an option must select one.

    The attributes are separate so that the command line can format flags and the dashboard can show buttons.

    Parameters
    ----------
    cause : str
        A sentence that describes the ambiguity.
    option : str
        The `read_table` parameter that resolves it.
    choices : dict
        Maps each candidate value of `option` to its description.
    """

    def __init__(self, cause: str, option: str, choices: dict[str, str] | dict[int, str]) -> None:
        super().__init__(cause, option, choices)
        self.cause, self.option, self.choices = cause, option, choices

    def format_message(self, format_argument: Callable[[str, object], str]) -> str:
        """Format the error message, using `format_argument(option, value)` for each choice."""
        alternatives = (
            f"{format_argument(self.option, value)} ({description})"
            for value, description in self.choices.items()
        )
        return f"{self.cause} Pass {' or '.join(alternatives)}."

    def __str__(self) -> str:
        return self.format_message(lambda option, value: f"{option}={value!r}")
