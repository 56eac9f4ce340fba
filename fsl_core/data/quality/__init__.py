"""Checks of a data set: copies, leaks, blank images and resolution."""
