"""Reports to publish: one outline of plain text and drawings, written as HTML or as Markdown."""
