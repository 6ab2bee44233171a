"""Declarations, read into validated values or findings."""
