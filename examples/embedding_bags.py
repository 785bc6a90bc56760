"""An embedding lookup: check the indices, gather their rows with dpnp, and pool each bag."""

import dpnp

import sycl_algos as sa

table = dpnp.arange(10, dtype="float32").reshape(5, 2)
indices = dpnp.asarray([0, 4, 2, 77, -1, 3])  # 77 is out of bounds; -1 marks a pruned row
offsets = dpnp.asarray([0, 2, 2, 6])

report = sa.bounds_check_indices([len(table)], indices, offsets, "ignore")
rows = dpnp.where((indices >= 0)[:, None], table[indices], 0)
pooled = sa.segment_reduce(rows, offsets, "sum")

print(report)
print(dpnp.asnumpy(pooled).tolist())
