"""Pre-registered, paired trials of coding agents. These names are the whole Python API."""

from twoarm.api import digest, load, plan, register, run, summarise
from twoarm.findings import Refused
from twoarm.version import __version__

__all__ = ["Refused", "__version__", "digest", "load", "plan", "register", "run", "summarise"]
