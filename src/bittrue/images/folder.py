"""Listing a folder's files in an order that is the same on every machine."""

from collections.abc import Collection, Iterator
from pathlib import Path

from bittrue.errors import Error, require
from bittrue.files import PathLike

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp"),
    *(".tif", ".tiff", ".gif", ".pgm", ".ppm"),
)

# Hidden files, and the folders of resource forks and thumbnails that archivers and NAS boxes add.
_IGNORED_PREFIXES = (".", "__MACOSX", "@eaDir")


def find_files(folder: PathLike, suffixes: Collection[str]) -> list[Path]:
    """The files in a folder and its subfolders that have one of these lower-case suffixes.

    Finding none is an error.
    """
    try:
        found = [path for path in _walk(Path(folder), ()) if path.suffix.lower() in suffixes]
    except OSError as error:
        raise Error(f"cannot list the folder {error.filename}: {error.strerror}") from error
    require(found, f"the folder {folder} is empty or holds no file ending in {', '.join(suffixes)}")
    return found


def find_images(folder: PathLike) -> list[Path]:
    """The images in a folder and its subfolders. Finding none is an error."""
    return find_files(folder, IMAGE_SUFFIXES)


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    # Data sets are often assembled from links, so follow them, but not in circles.
    real = folder.resolve()
    if real in ancestors:
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(_IGNORED_PREFIXES):
            continue
        if path.is_dir():
            yield from _walk(path, (*ancestors, real))
        else:
            yield path
