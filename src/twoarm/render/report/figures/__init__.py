"""A report's figures, laid out as shapes."""
