"""Results made elsewhere, read into rows: tables, other tools' logs, and other studies."""

from twoarm.analysis.importers.layout import Layout
from twoarm.analysis.importers.reading import read_arms, read_sources

__all__ = ["Layout", "read_arms", "read_sources"]
