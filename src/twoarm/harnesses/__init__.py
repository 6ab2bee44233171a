"""One file per agent: how to start it, and how to read its usage and ending."""
