"""Collection and reading of Minari datasets."""
