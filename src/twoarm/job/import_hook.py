"""Runs as `sitecustomize` in each Python of a job, with a call of `_install` added. twoarm never imports it.

It makes the project's modules come from the workspace, whatever is installed.
"""

# mypy: ignore-errors
import os
import sys
from importlib.machinery import PathFinder


def _install(roots, modules):
    # The standard library and PYTHONPATH come before the first folder of packages, and editable installs after it.
    packages = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    later = sys.path[sys.path.index(packages[0]) :] if packages else []
    installed = [entry for entry in later if entry not in roots]
    original = PathFinder.find_spec

    def is_installed(entry):
        holders = [each for each in (*installed, *roots) if (str(entry) + "/").startswith(each + "/")]
        return bool(holders) and max(holders, key=len) not in roots

    def find_spec(_, name, path=None, target=None):
        if name in modules:
            spec = original(name, [each for each in (path or sys.path) if not is_installed(each)], target)
            if spec is None:
                # Or an editable install's own finder would be asked next.
                raise ModuleNotFoundError("No module named " + repr(name), name=name)
            return spec
        spec = original(name, path, target)
        package = name.rpartition(".")[0]
        if spec is None and name.endswith("._version") and package in modules:
            # A build writes this file, so no checkout has it.
            return original(name, [os.path.join(each, *package.split(".")) for each in installed], target)
        return spec

    # Last, so that no new file stands in for another package.
    sys.path.extend(root for root in roots if root not in sys.path)
    # pytest calls PathFinder itself for its plugins, past any other finder.
    PathFinder.find_spec = classmethod(find_spec)


# The installation's or the project's own sitecustomize still runs.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # noqa: F401
except ImportError:
    sys.modules["sitecustomize"] = _this
