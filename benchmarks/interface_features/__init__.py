"""The measurements of interfaces.py. Each function takes a `Size` and yields `Measurement`s."""
