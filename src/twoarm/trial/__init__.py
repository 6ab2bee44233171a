"""A trial as it is stored: its plan, order, seal, journal and records, and the stopping rule."""
