"""Proving, reviewing, rewriting and grouping a study's tasks."""
