"""The entry point of `python -m fmc`."""

from fmc.cli import main

main()
