"""A container's values are read exactly, or the call is a TypeError that says what to pass."""

import array
import collections
import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from oracles import assert_same

import sycl_algos as sa

pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")

BIG = 2**53
DAYS = np.array(["2026-03-01", "2026-01-01"], "M8[us]")


class Unmet:
    """A library that we know nothing of, whose conversion fills the gaps with a number."""

    def __init__(self, items, dtype, gap=0):
        self.items, self.converted = items, np.array([x or gap for x in items], dtype)

    def __iter__(self):
        return iter(self.items)

    def __array__(self, dtype=None, copy=None):
        return self.converted


def ordered(values, categories):
    return pd.Categorical(values, categories, ordered=True)


def dictionary(values):
    return pa.array(values).dictionary_encode()


INTEGERS, MISSING = "holds integers, but NumPy reads it as float", "missing values"
ORDER, ZONE, STRINGS = "Pass their integer codes", "Convert them to UTC", "(?i)pass integer codes"
REFUSED = {
    "Arrow dictionary with nulls": (pa.chunked_array([dictionary([5, None, 3])]), MISSING),
    "Arrow dictionary in one chunk": (dictionary([5, None, 3]), MISSING),
    "Arrow nulls in a later chunk": (pa.chunked_array([[BIG + 1], [None, 3]]), INTEGERS),
    "Arrow table with nulls": (pa.table({"id": [BIG, BIG + 1, None]}), INTEGERS),
    "Arrow table, mixed": (pa.table({"id": [BIG + 1], "price": [0.5]}), INTEGERS),
    "Arrow batch, mixed": (pa.record_batch({"id": [BIG + 1], "price": [0.5]}), INTEGERS),
    "Arrow bools with nulls": (pa.array([True, None]), MISSING),
    "Arrow ordered categories": (pa.array(ordered([1, 2, 3], [3, 1, 2])), ORDER),
    "Arrow times with a zone": (pa.array(DAYS).cast(pa.timestamp("us", "Asia/Tokyo")), ZONE),
    "Arrow strings": (pa.array(["b", "a"]), STRINGS),
    "Arrow decimals": (pa.array([decimal.Decimal("0.1")]), "convert it"),
    "Polars nulls": (pl.Series([BIG + 1, None]), INTEGERS),
    "Polars arrays": (pl.Series([[BIG + 1, 0], [None, 0]], dtype=pl.Array(pl.Int64, 2)), INTEGERS),
    "Polars structs": (pl.Series([{"id": BIG + 1, "price": 0.5}]), INTEGERS),
    "Polars structs with nulls": (pl.Series([{"id": BIG + 1}, {"id": None}]), INTEGERS),
    "Polars frame, mixed": (pl.DataFrame({"id": [BIG + 1], "price": [0.5]}), INTEGERS),
    "Polars enum": (pl.Series(["low"], dtype=pl.Enum(["low", "high"])), STRINGS),
    "Polars times with a zone": (pl.Series(DAYS).dt.replace_time_zone("Asia/Tokyo"), ZONE),
    "pandas frame, mixed": (pd.DataFrame({"id": [BIG + 1, BIG], "price": [0.5, 1.5]}), INTEGERS),
    "pandas ordered categories": (ordered([1, 2, 3], [3, 1, 2]), ORDER),
    "pandas series of them": (pd.Series(ordered([1, 2, 3], [3, 1, 2])), ORDER),
    "pandas frame of them": (pd.DataFrame({"size": ordered([1, 2, 3], [3, 1, 2])}), ORDER),
    "pandas times with a zone": (pd.Series(DAYS).dt.tz_localize("Asia/Tokyo"), ZONE),
    "pandas strings": (pd.Series(["b", "a"]), STRINGS),
    "pandas on Arrow": (pd.Series([BIG + 1, None], dtype="int64[pyarrow]"), INTEGERS),
    "list with NaN": ([BIG, BIG + 1, np.nan], INTEGERS),
    "nested lists": ([[BIG + 1, 2], (0.5, 1)], INTEGERS),
    "list of arrays": ([np.array([BIG + 1]), np.array([0.5])], INTEGERS),
    "list of series": ([pd.Series([1, None], dtype="Int64")] * 2, INTEGERS),
    "list with None": ([1, None], MISSING),
    "list of strings": (["b", "a"], STRINGS),
    "list of aware times": ([datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)], ZONE),
    "deque": (collections.deque([BIG + 1, 0.5]), INTEGERS),
    "NumPy strings": (np.array(["b", "a"]), STRINGS),
    "unmet, with a gap": (Unmet([5, None, 3], "i8"), MISSING),
    "unmet, rounding": (Unmet([BIG + 1, 0.5], "f8"), INTEGERS),
}

READ = {
    "Arrow": (pa.chunked_array([[BIG + 1], [BIG]]), np.array([BIG + 1, BIG])),
    "Arrow dictionary": (dictionary([5, 3, 5]), np.array([5, 3, 5])),
    "Arrow slice past its nulls": (pa.array([None, 4, 2])[1:], np.array([4, 2])),
    "Arrow floats with nulls": (pa.array([2.5, None]), np.array([2.5, np.nan])),
    "Arrow table": (pa.table({"a": [2, 1], "b": [0.5, 9]}), np.array([[2, 0.5], [1, 9]])),
    "Arrow times": (pa.array(DAYS), DAYS),
    "Polars": (pl.Series([BIG + 1, BIG]), np.array([BIG + 1, BIG])),
    "Polars arrays": (pl.Series([[2, 1]], dtype=pl.Array(pl.Int64, 2)), np.array([[2, 1]])),
    "Polars floats with nulls": (pl.Series([2.5, None]), np.array([2.5, np.nan])),
    "Polars frame": (pl.DataFrame({"a": [2], "b": [0.5]}), np.array([[2, 0.5]])),
    "pandas frame": (pd.DataFrame({"a": [2], "b": [0.5]}), np.array([[2, 0.5]])),
    "pandas ascending categories": (ordered([3, 1], [1, 2, 3]), np.array([3, 1])),
    "pandas times": (pd.Series(DAYS), DAYS),
    "small integers beside NaN": ([3, 1, np.nan], np.array([3, 1, np.nan])),
    "a large integer that a float holds": ([2 * BIG, 0.5], np.array([2 * BIG, 0.5])),
    "array.array": (array.array("h", [2, 1]), np.int16([2, 1])),
    "memoryview": (memoryview(np.int32([[2, 1]])), np.int32([[2, 1]])),
    "unmet": (Unmet([5, 3], "i8"), np.array([5, 3])),
    "unmet, with NaN for a gap": (Unmet([2.5, None], "f8", np.nan), np.array([2.5, np.nan])),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_would_be_misread_is_refused(queue, kind):
    given, advice = REFUSED[kind]
    with pytest.raises(TypeError, match=r"^argsort: a ") as caught:
        sa.argsort(given, axis=None, device=queue)
    caught.match(advice)


@pytest.mark.parametrize("kind", READ)
def test_what_numpy_reads_exactly_is_taken(queue, kind):
    given, meant = READ[kind]
    assert_same(sa.sort(given, axis=None, device=queue), np.sort(meant, axis=None, kind="stable"))


def test_each_key_column_is_checked(queue):
    with pytest.raises(TypeError, match=f"keys.* {MISSING}"):
        sa.group(([1, 2, 3], dictionary([5, None, 3])), device=queue)


@pytest.mark.parametrize("rng", [[7, 7], (7, 7), np.array([7, 7]), range(2)], ids=repr)
def test_a_sequence_is_not_taken_for_a_seed(queue, rng):
    with pytest.raises(TypeError, match=r"^sample: rng is a sequence.* as seed"):
        sa.sample(np.zeros((2, 9), "f4"), rng=rng, device=queue)
