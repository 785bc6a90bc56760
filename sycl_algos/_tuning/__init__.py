"""Tuned numbers: their files, and the search for them."""
