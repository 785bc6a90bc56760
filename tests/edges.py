"""Random sizes and segments that gather where a kernel's tiles begin and end."""

import numpy as np
from oracles import offsets_of


def near_edge(rng, most):
    """A small multiple of a power of two, or just beside one."""
    size = int(rng.choice([1, 1, 1, 2, 3, 5])) << int(rng.integers(int(most).bit_length() + 1))
    return int(np.clip(size + rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2]), 0, most))


def segments(rng, most, most_segments=20_000):
    """Offsets from 0, made of stretches: empty segments, equal ones, and ones up to an edge."""
    lengths, total = [], 0
    for _ in range(rng.integers(1, 7)):
        left, room = most - total, max(most_segments - len(lengths), 1)
        kind = rng.choice(["empty", "equal", "one", "to an edge"])
        if kind == "empty":
            more = [0] * near_edge(rng, room)
        elif kind == "equal":
            length = near_edge(rng, min(left, 300))
            more = [length] * near_edge(rng, min(left // max(length, 1), room))
        elif kind == "one":
            more = [near_edge(rng, left)]
        else:
            edge = 1 << int(rng.integers(3, 14))
            more = [int(np.clip(-total % edge + rng.integers(-1, 2), 0, left))]
        lengths += more
        total += sum(more)
    return offsets_of(lengths)


def columns(rng):
    return () if rng.random() < 0.3 else (max(near_edge(rng, 130), 1),)


def owners(offsets):
    """The segment of each element from offsets[0] on."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
