"""The page that `view` writes."""
