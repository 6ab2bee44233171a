"""Checks of the files and folders that a declaration names."""

import os
from collections.abc import Callable
from pathlib import Path

from twoarm.study.document import Document, Place
from twoarm.study.location import Location, declared_path, is_file_relative
from twoarm.study.yaml_file import MOST_BYTES

_KINDS = {"file": os.path.isfile, "folder": os.path.isdir, "file or folder": os.path.exists}


def check_content(
    document: Document, location: Location, place: Place, read: Callable[[bytes], object], *, beside: bool = False
) -> str | None:
    """Returns the file's path."""
    if path := existing(document, location, place, "file", beside=beside):
        name = document.text(*place)
        try:
            if os.path.getsize(path) > MOST_BYTES:
                document.fault("too_large", place, f"'{name}' may hold 16 MB at most. Shorten it.")
            else:
                read(Path(path).read_bytes())
        except UnicodeError:
            document.fault("bad_encoding", place, f"'{name}' is not text. Save it as UTF-8.")
        except ValueError as error:
            document.fault("invalid_value", place, f"'{name}' {error}.")
        except OSError as error:
            document.fault("unreadable_file", place, f"'{name}' cannot be read: {error.strerror}.")
    return path


def check_argv(document: Document, location: Location, place: Place) -> None:
    for item, text in document.texts(*place):
        if is_file_relative(text):
            existing(document, location, item, "file or folder")


def existing(document: Document, location: Location, place: Place, kind: str, *, beside: bool = False) -> str | None:
    if not (text := document.text(*place)):
        return None
    name = declared_path(text, document.name, beside=beside)
    path = os.path.normpath(os.path.join(location.root, name))
    if _KINDS[kind](path):
        return path
    if "\\" in text:
        remedy = "Separate folders with '/'."
    elif beside or is_file_relative(text):
        remedy = "This path is relative to the file that names it."
    else:
        remedy = "A path is relative to the study's root; start it with ./ for one beside this file."
    document.fault("missing_file", place, f"There is no {kind} '{name[:300]}'. {remedy}")
    return None
