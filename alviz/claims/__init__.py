"""Statements from the papers, each with an experiment that can refute it."""
