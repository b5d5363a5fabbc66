"""Shared by tests/ and notebooks/."""

from hypothesis import settings

pytest_plugins = ["tests.notebooks.guard_plugin"]

settings.register_profile("alviz", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("alviz")
