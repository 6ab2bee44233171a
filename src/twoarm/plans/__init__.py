"""Digests, the run order, the seal and the stopping rule."""
