"""dpnp's and NumPy's own tests, run from their installed packages on our functions."""
