"""Whole jobs on tables, for NumPy or CuPy arrays and for Polars.

The data follow the descriptions of the H2O db-benchmark and of TPC-H, with integer codes for
strings and days for dates. Each job gives columns, with its rows in any order.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import sycl_algos as sa

from .data import generator

Table = dict[str, Any]
Tables = dict[str, Table]
Job = Callable[..., Any]


class Query(NamedTuple):
    make: Callable[[int], Tables]  # from the divisor of its size
    ours: Job  # of the tables
    by_polars: Job  # of `polars` and their frames


def _between(rng: Any, low: int, high: int, rows: int) -> Any:
    return rng.integers(low, max(high, low) + 1, rows, np.int32)


@functools.lru_cache(1)
def groups_data(shrink: int) -> Tables:
    rng, rows = generator(), 10**7 // shrink
    tops = [100, 100, rows // 100] * 2
    table = {f"id{nth}": _between(rng, 1, top, rows) for nth, top in enumerate(tops, 1)}
    table |= {"v1": _between(rng, 1, 5, rows), "v2": _between(rng, 1, 15, rows)}
    return {"x": table | {"v3": rng.uniform(0, 100, rows).round(6)}}


def _aggregate(x: Table, keys: str, asked: str) -> tuple[Any, ...]:
    aggregates: Any = [
        (x.get(name), op) for name, op in (each.split(".") for each in asked.split())
    ]
    found = sa.aggregate(tuple(x[each] for each in keys.split()), aggregates, ddof=1)
    return *found.keys, *found.values


def _grouping(keys: str, asked: str) -> Query:
    def by_polars(pl: Any, x: Any) -> Any:
        pairs = [each.split(".") for each in asked.split()]
        columns = [getattr(pl.col(name), op)() if name else pl.len() for name, op in pairs]
        return x.group_by(keys.split()).agg(
            columns[nth].alias(f"_{nth}") for nth in range(len(pairs))
        )

    return Query(groups_data, lambda x: _aggregate(x, keys, asked), by_polars)


def _spread(x: Table) -> Any:
    keys, most, least = _aggregate(x, "id3", "v1.max v2.min")
    return keys, most - least


def _largest_two(x: Table) -> Any:
    keys, offsets, order = sa.group(x["id6"])
    values, places = sa.top_k(sa.take(x["v3"], order, check=False), 2, offsets=offsets)
    return sa.select(places.ravel() >= 0, (keys.repeat(2), values.ravel()))


def _regression(x: Table) -> Any:
    keys, (r,) = sa.aggregate((x["id2"], x["id4"]), [((x["v1"], x["v2"]), "corr")])
    return *keys, r * r


@functools.lru_cache(1)
def joins_data(shrink: int) -> Tables:
    """Nine in ten of each side's keys are on the other side too."""
    rng, rows = generator(), 10**7 // shrink
    counts = [10, max(rows // 1000, 10), rows]
    pools = [rng.permutation(count + count // 10).astype(np.int32) for count in counts]

    def table(length: int, columns: int, is_left: bool) -> Table:
        made: Table = {}
        for nth, (pool, count) in enumerate(zip(pools[:columns], counts, strict=False), 1):
            keys = rng.permutation(np.resize(pool[:count] if is_left else pool[-count:], length))
            made |= {f"id{nth}": keys, f"id{nth + 3}": keys.copy()}
        return made | {"v1" if is_left else "v2": rng.uniform(0, 100, length).round(6)}

    return {"x": table(rows, 3, True), "small": table(10, 1, False), "big": table(rows, 3, False)}


def _joining(side: str, key: str) -> Query:
    def ours(x: Table, **others: Table) -> Any:
        left, right = sa.join(x[key], others[side][key], index_dtype="int32")
        theirs = tuple(column for name, column in others[side].items() if name != key)
        return *sa.take(tuple(x.values()), left, check=False), *sa.take(theirs, right, check=False)

    return Query(joins_data, ours, lambda pl, x, **others: x.join(others[side], on=key))


# Days from the first order.
_LAST_ORDER, _TODAY, _Q1_DAY, _Q3_DAY = 2405, 1263, 2436, 1169


@functools.lru_cache(1)
def orders_data(shrink: int) -> Tables:
    rng, count = generator(), 1_500_000 // shrink
    customers, numbers = count // 10, np.arange(count, dtype=np.int32)
    orders = {
        "order": numbers // 8 * 32 + numbers % 8 + 1,
        "customer": _between(rng, 0, customers * 2 // 3 - 1, count) * 3 // 2 + 1,
        "day": _between(rng, 0, _LAST_ORDER, count),
        "priority": np.zeros(count, np.int32),
    }
    owners = np.repeat(numbers, _between(rng, 1, 7, count))
    rows = len(owners)
    shipped = orders["day"][owners] + _between(rng, 1, 121, rows)
    is_received = shipped + _between(rng, 1, 30, rows) <= _TODAY
    quantity = _between(rng, 1, 50, rows).astype(float)
    items = {
        "order": orders["order"][owners],
        "quantity": quantity,
        "price": quantity * _between(rng, 90_000, 210_000, rows) / 100,
        "discount": _between(rng, 0, 10, rows) / 100,
        "tax": _between(rng, 0, 8, rows) / 100,
        "flag": np.where(is_received, 2 * _between(rng, 0, 1, rows), 1).astype(np.int8),
        "status": (shipped > _TODAY).astype(np.int8),
        "shipped": shipped,
    }
    segments = _between(rng, 0, 4, customers).astype(np.int8)
    people = {"customer": numbers[:customers] + 1, "segment": segments}
    return {"items": items, "orders": orders, "people": people}


def _q1(items: Table, **_: Table) -> Any:
    discounted = (1 - items["discount"]) * items["price"]
    sums = items["quantity"], items["price"], discounted, (1 + items["tax"]) * discounted
    asked: Any = [(each, "sum") for each in (*sums, items["discount"])] + [(None, "count")]
    where = items["shipped"] <= _Q1_DAY
    keys, found = sa.aggregate((items["flag"], items["status"]), asked, where=where)
    return *keys, *found[:4], *(found[nth] / found[5] for nth in (0, 1, 4)), found[5]


def _q1_by_polars(pl: Any, items: Any, **_: Any) -> Any:
    discounted = (1 - pl.col("discount")) * pl.col("price")
    groups = items.filter(pl.col("shipped") <= _Q1_DAY).group_by("flag", "status")
    return groups.agg(
        pl.sum("quantity", "price"),
        discounted.sum().alias("discounted"),
        ((1 + pl.col("tax")) * discounted).sum().alias("charged"),
        pl.mean("quantity", "price", "discount").name.suffix("_mean"),
        pl.len(),
    ).sort("flag", "status")


def _q3(items: Table, orders: Table, people: Table) -> Any:
    builders = sa.select(people["segment"] == 1, people["customer"])
    buyer, *early = sa.select(
        orders["day"] < _Q3_DAY, tuple(map(orders.get, ("customer", "order", "day", "priority")))
    )
    chosen = sa.take(tuple(early), sa.join(buyer, builders, "semi").left)
    late, keys = (
        sa.select(is_late := items["shipped"] > _Q3_DAY),
        sa.select(is_late, items["order"]),
    )
    lines, owners = sa.join(keys, chosen[0])
    price, discount = sa.take((items["price"], items["discount"]), sa.take(late, lines))
    owners, revenue = sa.groupby_reduce(owners, price * (1 - discount))
    revenue, best = sa.top_k(revenue, min(10, len(revenue)))
    return *sa.take(chosen, sa.take(owners, best)), revenue


def _q3_by_polars(pl: Any, items: Any, orders: Any, people: Any) -> Any:
    chosen = people.filter(segment=1).join(orders.filter(pl.col("day") < _Q3_DAY), on="customer")
    lines = chosen.join(items.filter(pl.col("shipped") > _Q3_DAY), on="order")
    revenue = (pl.col("price") * (1 - pl.col("discount"))).sum()
    return lines.group_by("order", "day", "priority").agg(revenue).top_k(10, by="price")


QUERIES = {
    "H2O group-by 1": _grouping("id1", "v1.sum"),
    "H2O group-by 2": _grouping("id1 id2", "v1.sum"),
    "H2O group-by 3": _grouping("id3", "v1.sum v3.mean"),
    "H2O group-by 4": _grouping("id4", "v1.mean v2.mean v3.mean"),
    "H2O group-by 5": _grouping("id6", "v1.sum v2.sum v3.sum"),
    "H2O group-by 6": _grouping("id4 id5", "v3.median v3.std"),
    "H2O group-by 7": Query(
        groups_data, _spread, lambda pl, x: x.group_by("id3").agg(pl.max("v1") - pl.min("v2"))
    ),
    "H2O group-by 8": Query(
        groups_data,
        _largest_two,
        lambda pl, x: x.group_by("id6").agg(pl.col("v3").top_k(2)).explode("v3"),
    ),
    "H2O group-by 9": Query(
        groups_data,
        _regression,
        lambda pl, x: x.group_by("id2", "id4").agg(pl.corr("v1", "v2") ** 2),
    ),
    "H2O group-by 10": _grouping("id1 id2 id3 id4 id5 id6", "v3.sum .count"),
    "H2O join, small": _joining("small", "id1"),
    "H2O join, big": _joining("big", "id3"),
    "TPC-H Q1": Query(orders_data, _q1, _q1_by_polars),
    "TPC-H Q3": Query(orders_data, _q3, _q3_by_polars),
}


def digest(columns: Any) -> list[float]:
    """Whatever the rows' order. Each column's sum is weighed by the first, which is a key."""
    weights = 1.0 + columns[0] % 7
    return [len(weights), *(float(np.nan_to_num(each * weights).sum()) for each in columns)]
