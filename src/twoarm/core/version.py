__version__ = "0.1.0"

# Raised with each change to how jobs are run or graded. A record holds it, so that results can disclose a mixture.
JOB_RULES = 3
# As agent programs print theirs.
VERSION_NUMBER = r"\d+\.\d+(?:\.\d+)*(?:[-+][\w.]+)?"
