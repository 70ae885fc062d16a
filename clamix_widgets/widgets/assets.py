"""The JavaScript and CSS of the widgets."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel has js/ inside the package. In an editable install, js/ is a sibling of the package directory.
_ASSET_DIRECTORY = (
    _PACKAGE_DIRECTORY / "js" if (_PACKAGE_DIRECTORY / "js").is_dir() else _PACKAGE_DIRECTORY.parent / "js"
)


def read_asset(name: str) -> str:
    """Read the text file `name` from js/."""
    return (_ASSET_DIRECTORY / name).read_text(encoding="utf-8")
