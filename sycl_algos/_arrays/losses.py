"""What reading a container as a NumPy array can lose, and what to pass instead."""

import itertools
from collections.abc import Iterable
from typing import Any


class Loss(Exception):
    """Its message follows the argument's name."""


MASKED = (
    "has masked elements, which would count like any others; "
    "use its .filled(value) or .compressed()"
)
INTEGERS = (
    "holds integers, but NumPy reads it as {}, which merges large ones. Fill or drop its missing "
    "values, pass its columns apart, or convert it yourself to the dtype that you mean."
)
MISSING = (
    "holds {}. Fill or drop its missing values, or convert it yourself to the dtype that you mean."
)
ORDER = "has ordered categories, whose order NumPy drops. Pass their integer codes."
STRINGS = "holds strings. Pass integer codes for them, such as the inverse of np.unique."
ZONE = "holds times with a zone, which NumPy's have not. Convert them to UTC, and drop the zone."
OBJECTS = (
    "has dtype object, with elements such as {}. Fill or drop its missing values, and convert it "
    "to a dtype of numbers or times."
)


def ascend(categories: Iterable[Any]) -> bool:
    """If so, their values say all that their order does."""
    return all(first < second for first, second in itertools.pairwise(categories))
