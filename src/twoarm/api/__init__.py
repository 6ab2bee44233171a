"""Each operation once, and the functions that `twoarm` exports."""
