__version__ = "0.1.0"

# As agent programs print theirs.
VERSION_NUMBER = r"\d+\.\d+(?:\.\d+)*(?:[-+][\w.]+)?"
