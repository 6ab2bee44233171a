"""Pre-registered, paired trials of coding agents. These names are the whole Python API."""

# Every command imports this before it can answer Ctrl-C, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from twoarm.api.functions import digest, load, plan, register, run, summarise
    from twoarm.core.errors import Refused
    from twoarm.core.version import __version__

__all__ = ["Refused", "__version__", "digest", "load", "plan", "register", "run", "summarise"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'twoarm' has no attribute '{name}'")
    from importlib import import_module

    module = {"Refused": ".core.errors", "__version__": ".core.version"}.get(name, ".api.functions")
    return getattr(import_module(module, __name__), name)


def __dir__() -> list[str]:
    return __all__
