"""Atomic replacement of a file's content."""

import os
import secrets
import shutil
from pathlib import Path


def validate_output_path(path: Path) -> None:
    """Raise if `path` is a directory, or if its parent directory does not exist."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory. The path must name a file.")
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"The output directory {path.parent} does not exist.")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Write `content` to `path`. After a failure, an existing file is unchanged and no partial file remains.

    A leading "~" is expanded, a symbolic link is followed, and an existing file's permissions are preserved.
    """
    output_path = Path(path).expanduser()
    validate_output_path(output_path)
    target = output_path.resolve()
    temporary_path = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(output_path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
