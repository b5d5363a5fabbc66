"""Data sets: the Dataset class, the built-in sets and the generated problems."""
