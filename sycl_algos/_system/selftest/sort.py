from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, OFFSETS, ROWS, WIDTHS, Comparisons, check, hard_keys, order_of, upload


@check("sort segments", *WIDTHS)
def sort_segments(queue: Any, dtype: str) -> Comparisons:
    keys, indices = hard_keys(dtype), np.full(LENGTH, -1)
    ordered = keys.copy()
    for begin, end in ROWS:
        indices[begin:end] = order_of(keys[begin:end])
        ordered[begin:end] = keys[begin + indices[begin:end]]
    yield sa.sort(keys, offsets=OFFSETS, sycl_queue=queue), ordered
    yield sa.argsort(keys, offsets=OFFSETS, sycl_queue=queue), indices


@check("sort pairs", *WIDTHS)
def sort_pairs(queue: Any, dtype: str) -> Comparisons:
    for count in (2000, 40_000, 400_000):
        keys = hard_keys(dtype, count)
        order = order_of(keys, descending=True)
        for values in (hard_keys("int64", count), hard_keys("int32", 3 * count).reshape(-1, 3)):
            result = sa.sort_by_key(keys, values, descending=True, sycl_queue=queue)
            yield from zip(result, (keys[order], values[order]), strict=True)


@check("sort with fewer passes", "int32", "int64")
def sort_with_fewer_passes(queue: Any, dtype: str) -> Comparisons:
    keys = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, 2**22).astype(dtype)
    yield sa.argsort(keys, sycl_queue=queue), np.argsort(keys, kind="stable")
    rows = keys[:5000].reshape(-1, 50)
    yield sa.sort(rows, sycl_queue=queue), np.sort(rows)
    rows = keys[: 2**18].reshape(-1, 2**13) % 100
    yield sa.argsort(rows, sycl_queue=queue), np.argsort(rows, kind="stable")


@check("strides, device offsets and NaN")
def device_arrays(queue: Any) -> Comparisons:
    keys = hard_keys("float32", 6000)
    table = keys.reshape(2000, 3)
    yield sa.argsort(upload(queue, table)[::-1], axis=0), order_of(table[::-1].T).T
    wild = np.array([-3, 40, 20, 90, 2**40])
    parts = np.split(keys, [40, 90])
    result = sa.sort(keys, offsets=upload(queue, wild), check=False)
    yield result, np.concatenate([part[order_of(part)] for part in parts])
    for options in ({"offsets": upload(queue, wild)}, {"nan_policy": "raise"}):
        try:
            sa.sort(keys, **options, sycl_queue=queue)
        except ValueError:
            continue
        raise AssertionError(f"bad input was accepted with {options.popitem()[0]}")


@check("times")
def times(queue: Any) -> Comparisons:
    keys = hard_keys("int64", 5000).view("datetime64[s]")
    keys[::7] = np.datetime64("NaT", "s")
    yield sa.argsort(keys, sycl_queue=queue), np.argsort(keys, kind="stable")
    right = np.array([keys[1:7].max(), keys[7:].max()])
    yield sa.segment_reduce(keys, [1, 7, 5000], "max", sycl_queue=queue), right
    right = np.array([keys[0], np.fmax.reduce(keys)])
    yield sa.segment_reduce(keys, [0, 1, 5000], "max", skipna=True, sycl_queue=queue), right
