"""The Atari adapter."""
