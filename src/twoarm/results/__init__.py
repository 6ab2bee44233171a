"""A ledger or a table, reduced to one summary value."""
