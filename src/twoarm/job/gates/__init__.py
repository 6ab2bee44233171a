"""Grading a finished workspace."""
