"""From records to results: comparisons, verdicts, decisions, and the power of a design."""
