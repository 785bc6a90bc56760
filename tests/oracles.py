"""What the right answers are, by NumPy and plain Python, and inputs that are hard to get right."""

import itertools
import sys

import ml_dtypes
import numpy as np

from bench.arrays import download

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
DTYPES = [
    np.dtype(code)
    for code in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
]
KEY_DTYPES = [*DTYPES, BFLOAT16]


class Device:
    """What the device under test has. conftest.py sets it."""

    has_fp64 = True


def possible(*dtypes):
    """Those that the device's arrays can hold."""
    return [each for each in dtypes if Device.has_fp64 or np.dtype(each) not in ("f8", "c16")]


def is_float(dtype):
    return dtype.kind == "f" or dtype == BFLOAT16


def bits(array):
    return np.ascontiguousarray(array).view(f"u{min(array.dtype.itemsize, 8)}")


def host(array):
    """A NumPy array, from one of any front end."""
    if isinstance(array, np.ndarray | np.generic):
        return array
    library = type(array).__module__.partition(".")[0]
    if library == "torch":
        array, torch = array.detach().cpu(), sys.modules["torch"]
        is_bfloat16 = array.dtype == torch.bfloat16
        return array.view(torch.int16).numpy().view(BFLOAT16) if is_bfloat16 else array.numpy()
    if library in ("cupy", "front_ends"):
        return array.get()
    return download(array.get_array() if hasattr(array, "get_array") else array)


def assert_same(actual, expected):
    """Shape, dtype and bits."""
    actual = host(actual)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(bits(actual), bits(expected))


def storable(keys):
    """The keys as a device array can hold them, and the options that say what they are."""
    return (keys.view(np.uint16), {"view_as": "bfloat16"}) if keys.dtype == BFLOAT16 else (keys, {})


def hostile(rng, shape, dtype):
    """Any bit pattern, with many ties and all the special values."""
    dtype = np.dtype(dtype)
    size = int(np.prod(shape))
    keys = rng.integers(0, 256, size * dtype.itemsize, dtype=np.uint8).view(dtype)
    if is_float(dtype):
        info = ml_dtypes.finfo(dtype)
        special = [
            0.0,
            -0.0,
            np.inf,
            -np.inf,
            np.nan,
            -np.nan,
            1,
            info.smallest_subnormal,
            info.max,
        ]
    elif dtype.kind == "b":
        special = [False, False, False, True]
    else:
        special = [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
    chosen = rng.random(size) < 0.3
    keys[chosen] = rng.choice(np.array(special, dtype), int(chosen.sum()))
    return keys.reshape(shape)


def by_value(keys):
    if is_float(keys.dtype):
        with np.errstate(invalid="ignore"):
            return keys.astype(np.float64)
    return bits(keys) != 0 if keys.dtype.kind == "b" else keys


def stable_order(keys, descending=False, nan_policy="last"):
    """The argsort along the last axis, from comparisons of values alone."""
    values = by_value(keys)
    if not descending:
        return np.argsort(values, kind="stable")
    if is_float(keys.dtype) and nan_policy == "last":
        return np.argsort(-values, kind="stable")
    return keys.shape[-1] - 1 - np.argsort(values[..., ::-1], kind="stable")[..., ::-1]


def bit_range_order(keys, begin, end, descending=False, nan_policy="last"):
    width = 8 * keys.dtype.itemsize
    sign, ones = np.uint64(1 << width - 1), np.uint64((1 << width) - 1)
    image = bits(keys).astype(np.uint64)
    if is_float(keys.dtype):
        values = by_value(keys)
        image = np.where(values < 0, image ^ ones, image | sign)
        image[np.isnan(values)] = 0 if descending and nan_policy == "last" else ones
    elif keys.dtype.kind == "i":
        image ^= sign
    elif keys.dtype.kind == "b":
        image = np.minimum(image, 1)
    return stable_order(image & np.uint64((1 << end) - (1 << begin)), descending)


def segmented_order(keys, offsets, **options):
    """Positions in the whole array, and indices within each segment."""
    positions, indices = np.arange(len(keys)), np.full(len(keys), -1)
    for begin, end in itertools.pairwise(offsets):
        indices[begin:end] = stable_order(keys[begin:end], **options)
        positions[begin:end] = begin + indices[begin:end]
    return positions, indices


def offsets_of(lengths, first=0, dtype=np.int64):
    return (first + np.concatenate([[0], np.cumsum(lengths)])).astype(dtype)


def repaired(offsets, limit):
    return np.maximum.accumulate(np.clip(offsets, 0, limit))


def damaged(rng, offsets, limit, share=0.05):
    wild = offsets.copy()
    chosen = rng.random(len(wild)) < share
    wild[chosen] += rng.integers(-limit // 20 - 2, limit // 20 + 2, int(chosen.sum())).astype(
        wild.dtype
    )
    wild[len(wild) // 3] = np.iinfo(wild.dtype).min
    wild[-len(wild) // 10] = np.iinfo(wild.dtype).max
    return wild


def around(*sizes):
    return [size + step for size in sizes for step in (-1, 0, 1)]


def patterned(rng, name, shape):
    """float32 rows of a kind that has been a cliff or a fault somewhere."""
    noise = rng.standard_normal(shape, np.float32)
    column = np.broadcast_to(np.arange(shape[-1], dtype=np.float32), shape)
    return {
        "random": lambda: noise,
        "ascending": lambda: column.copy(),
        "descending": lambda: -column,
        "equal": lambda: np.ones(shape, np.float32),
        "infinite": lambda: np.where(noise > 2.5, noise, -np.inf).astype(np.float32),
        "nan": lambda: np.where(noise > 2.5, noise, np.nan).astype(np.float32),
        "narrow": lambda: rng.uniform(1.0, 1.0001, shape).astype(np.float32),
        "periodic": lambda: column % 128,
    }[name]()


PATTERNS = ["random", "ascending", "descending", "equal", "infinite", "nan", "narrow", "periodic"]


def bounds_by_rule(rows, indices, offsets, batch_offsets=None, allow_trailing=False):
    """The repaired indices and offsets, and (bad indices, bad offsets, the first bad index)."""
    end = len(indices)
    if allow_trailing and 0 <= offsets[-1] <= end:
        end = int(offsets[-1])
    given = np.append(offsets[:-1], end)
    good = repaired(given, end)
    bad_bags = good[1:] != given[1:]
    bad_bags[:1] |= good[0] != given[0]
    bad_offsets = int(offsets[-1] != end) + int(bad_bags.sum())

    if batch_offsets is None:
        batch_offsets = np.arange(len(rows) + 1) * ((len(offsets) - 1) // max(len(rows), 1))
    bag = np.repeat(np.arange(len(good) - 1), np.diff(good))
    table = np.repeat(np.arange(len(rows)), np.diff(batch_offsets))[bag]
    mended = indices.copy()
    owned = mended[good[0] : end]
    bad = np.flatnonzero((owned < -1) | (owned >= rows[table]))
    first = None
    if len(bad):
        at = bad[0]
        first = table[at], bag[at] - batch_offsets[table[at]], good[0] + at, owned[at]
    owned[bad] = np.where(rows[table[bad]] > 0, 0, -1)
    return mended, good.astype(offsets.dtype), (len(bad), bad_offsets, first)


def exactly(keys):
    """Python's own numbers, which compare by value. They order as the keys do, with NaN last."""
    return [(True, 0) if each != each else (False, each) for each in by_value(keys).tolist()]
