"""The origin of a dashboard's table: a sample, a file named on the command line, or an upload."""

import hashlib
import io
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from .analysis import load_table
from .messages import READ_OPTION_LABELS
from .samples import SAMPLES

MAX_UPLOAD_MEGABYTES = 500
_INTEGER_OPTIONS = ("skip_rows", "header_rows")
_LIST_OPTIONS = ("missing", "text")


@dataclass(frozen=True)
class TableSource:
    """A table that can be loaded. `key` is a sample's name, a path, or the SHA-256 digest of an upload."""

    kind: Literal["sample", "path", "upload"]
    key: str
    name: str
    read_options: dict[str, Any] = field(default_factory=dict)
    content: bytes = field(default=b"", repr=False, compare=False)

    @classmethod
    def from_sample(cls, name: str) -> Self:
        return cls("sample", name, SAMPLES[name].title)

    @classmethod
    def from_upload(cls, name: str, content: bytes) -> Self:
        return cls("upload", hashlib.sha256(content).hexdigest(), name, content=content)

    def load_table(self) -> Any:
        """Load the table with `read_options`."""
        if self.kind == "sample":
            return SAMPLES[self.key].load()
        file = Path(self.key) if self.kind == "path" else io.BytesIO(self.content)
        return load_table(file, name=self.name, **self.read_options)

    def format_read_options(self) -> dict[str, str]:
        """Return the text of each read option's form field. A sample has no read options."""
        texts = {
            name: "; ".join(value) if name in _LIST_OPTIONS else str(value)
            for name, value in self.read_options.items()
        }
        return {} if self.kind == "sample" else dict.fromkeys(READ_OPTION_LABELS, "") | texts

    def replace_read_options(self, texts: dict[str, str]) -> Self:
        """Return a copy with the read options parsed from the `texts` of the form fields."""
        options = {name: _parse_read_option(name, text) for name, text in texts.items() if text}
        return replace(self, read_options=options)


class Upload:
    """A file that arrives in chunks, and is held in memory."""

    def __init__(self, name: str, size: int) -> None:
        if size > MAX_UPLOAD_MEGABYTES * 1e6:
            raise ValueError(
                f"{name} is {size / 1e6:,.0f} MB, which exceeds the upload limit of {MAX_UPLOAD_MEGABYTES} MB. "
                "Save it as Parquet, or pass it on the command line: clamix-widgets FILE."
            )
        self.name, self._size, self._buffer = name, size, io.BytesIO()

    def append_chunk(self, chunk: memoryview) -> None:
        """Store `chunk`, unless it exceeds the declared size."""
        if self._buffer.tell() + chunk.nbytes > self._size:
            raise ValueError(f"{self.name} changed during the upload. Open it again.")
        self._buffer.write(chunk)

    def get_content(self) -> bytes:
        """Return the file's content, which must be complete."""
        if self._buffer.tell() < self._size:
            raise ValueError(f"The upload of {self.name} was interrupted. Open it again.")
        return self._buffer.getvalue()


def _parse_read_option(name: str, text: str) -> Any:
    if name in _LIST_OPTIONS:
        return [part.strip() for part in text.split(";")]
    return int(text) if name in _INTEGER_OPTIONS and text.strip().isdecimal() else text
