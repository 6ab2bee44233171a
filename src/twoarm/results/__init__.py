"""A plan and its events to observations, paired once, then compared."""
