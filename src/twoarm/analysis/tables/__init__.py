"""Results made elsewhere, read into rows: CSV, TSV and xlsx tables, and Harbor job folders."""

from twoarm.analysis.tables.layout import COLUMNS, OUTCOME_COLUMNS, Layout
from twoarm.analysis.tables.reading import read_rows, read_sources
from twoarm.analysis.tables.source import Source

__all__ = ["COLUMNS", "OUTCOME_COLUMNS", "Layout", "Source", "read_rows", "read_sources"]
