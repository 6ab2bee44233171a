"""Where a job's commands run."""
