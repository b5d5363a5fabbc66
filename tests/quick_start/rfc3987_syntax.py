"""Hides an optional import of jsonschema's from the programs that the tests start.

The real one builds a grammar as it loads, which costs each of them over a second. It checks a
format of links that notebooks do not use.
"""

raise ImportError("The tests do without this.")
