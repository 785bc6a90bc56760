"""Times a new process's start-up, and then ten different first calls with their results read.

Its arguments are a filter string, and PyTorch's name for the device if the calls are to take
tensors. PyTorch has then started the GPU before the clock does.
"""

import importlib
import json
import sys
import time
from typing import Any

start = time.perf_counter()
sa: Any = importlib.import_module("sycl_algos.torch" if sys.argv[2:] else "sycl_algos")
dpctl, np = map(importlib.import_module, ["dpctl", "numpy"])
options: dict[str, Any] = {} if sys.argv[2:] else {"device": dpctl.SyclQueue(sys.argv[1])}
started = time.perf_counter()

keys = np.random.default_rng(0).permutation(2**16).astype("f4")
groups, logits = (keys % 7).astype("i8"), np.where(keys == 0, 50, 0).reshape(1, -1)
bits = (logits.astype("f4").view("u4") >> 16).astype("i2")
given = [keys, groups, logits.astype("f4"), logits.astype("f2"), bits, np.eye(7, dtype="f4")]
if sys.argv[2:]:
    given = [sys.modules["torch"].from_numpy(each).to(sys.argv[2]) for each in given]
x, by, singles, halves, bfloats, table = given
counts, token = np.bincount(groups), [keys.argmin()]

begin = time.perf_counter()
results = [
    sa.sort(x, **options),
    sa.top_k(x, 3, **options).values,
    sa.sample(singles, top_p=0.9, uniform=0.5, **options),
    sa.sample(halves, top_k=50, uniform=0.5, **options),
    sa.sample(bfloats, uniform=0.5, view_as="bfloat16", **options),
    sa.groupby_reduce(by, x, "max", **options).values,
    sa.scan(by, **options),
    sa.quantile(x, 0.5, **options),
    sa.embedding_bag(table, by, [0, len(keys)], **options),
    sa.unique_all(by, **options).counts,
]
found = [each.cpu().numpy() if sys.argv[2:] else each for each in results]
end = time.perf_counter()

right = [np.sort(keys), [65535, 65534, 65533], token, token, token]
right += [
    [keys[groups == each].max() for each in range(7)],
    np.cumsum(groups),
    32767.5,
    [counts],
    counts,
]
agreeing = sum(map(np.array_equal, found, right))
print(json.dumps({"start": started - start, "calls": end - begin, "right": agreeing}))
