"""Reading the text files that come with images."""

from pathlib import Path

from bittrue.errors import Error, require
from bittrue.files import PathLike


def read_text(path: PathLike) -> str:
    """A UTF-8 file's text, with every kind of line ending as a line feed."""
    not_text = f"{path} is not UTF-8 text; save it as UTF-8 text or CSV"
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Error(not_text) from error
    require("\0" not in text, not_text)
    return text
