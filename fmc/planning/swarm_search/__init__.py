"""The swarm search of `plan`, and its components."""
