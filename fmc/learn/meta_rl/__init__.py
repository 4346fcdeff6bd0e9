"""Task inference by posterior sampling."""
