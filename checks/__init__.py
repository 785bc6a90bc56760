"""Checks that need other tools than the suite has: compilers for GPUs that are not at hand, and
the tests of other projects.
"""
