"""Analyses of a function. None of them modifies it."""
