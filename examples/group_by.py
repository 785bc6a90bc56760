"""Sales by shop, without leaving the device."""

import dpnp

import sycl_algos as sa

shop = dpnp.asarray([30, 10, 30, 20, 10, 30])
amount = dpnp.asarray([5.0, 2.5, 1.0, 4.0, 7.5, 6.0], dtype="float32")

shops, totals = sa.groupby_reduce(shop, amount, "sum")
_, largest = sa.groupby_reduce(shop, amount, "argmax")

for name, total, sale in zip(*map(dpnp.asnumpy, (shops, totals, largest)), strict=True):
    print(f"shop {name}: total {total}, largest sale is number {sale}")
