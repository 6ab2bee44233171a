"""The journal and the records: the only writer of runs/."""
