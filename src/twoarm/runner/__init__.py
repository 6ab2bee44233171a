"""Launches jobs by the plan, on this machine or a cluster."""
