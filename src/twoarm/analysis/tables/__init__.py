"""Results made elsewhere, read into rows: CSV, TSV and xlsx tables, and Harbor job folders."""

from twoarm.analysis.tables.layout import Layout
from twoarm.analysis.tables.reading import read_sources

__all__ = ["Layout", "read_sources"]
