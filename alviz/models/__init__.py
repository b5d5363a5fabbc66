"""Classifiers whose likelihood alviz can differentiate, and the solver that fits them."""
