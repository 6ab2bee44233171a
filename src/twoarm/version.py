__version__ = "0.1.0"

# Of the rules by which jobs are run and judged. A trial keeps the edition that it was sealed under.
EDITION = 2
# As agent programs print theirs.
VERSION_NUMBER = r"\d+\.\d+(?:\.\d+)*(?:[-+][\w.]+)?"
