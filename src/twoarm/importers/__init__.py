"""Results made elsewhere, read into rows: CSV, TSV and xlsx tables, and Harbor job folders."""

from twoarm.importers.layout import Layout
from twoarm.importers.reading import read_sources

__all__ = ["Layout", "read_sources"]
