"""The Gymnasium adapter, and its strategies for saving and restoring state."""
