"""A subpackage for each agent: its argv, and its output read into an ending and steps."""
