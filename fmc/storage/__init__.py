"""File formats: archives, checkpoints, serialization, migrations and CSV."""
