"""Commands for the user to type next."""

import shlex
from pathlib import Path

from twoarm.study.load import Study


def command_line(study: Study, *words: str) -> str:
    """As it is to be typed in the current folder."""
    here, folder = Path.cwd(), study.location.folder
    inside = here == study.location.root or folder in (here, *here.parents)
    place = () if inside else ("-C", str(folder.relative_to(here) if here in folder.parents else folder))
    return shlex.join(("twoarm", *place, *words))
