"""Running a task's `verify`, and judging it test by test: a runner that skipped all or left early also exits with 0."""
