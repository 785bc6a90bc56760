"""The cell lists of particles that drift in a periodic box. It uses dpnp alone."""

import sys

import dpnp
import numpy

count = int(sys.argv[1]) if sys.argv[1:] else 2_000_000
side = 64
rng = numpy.random.default_rng(0)
places = dpnp.asarray(rng.random((3, count), "float32") * side)
speeds = dpnp.asarray(rng.standard_normal((3, count), "float32"))

for step in range(20):
    places = (places + 0.25 * speeds) % side
    x, y, z = places.astype("int32") % side
    cells = (x * side + y) * side + z
    # The particles of cell c are order[ends[c] - sizes[c] : ends[c]].
    order = dpnp.argsort(cells)
    sizes = dpnp.bincount(cells, minlength=side**3)
    ends = dpnp.cumsum(sizes)
    if step % 5 == 0:
        fullest = int(dpnp.argmax(sizes))
        print(f"step {step}: cell {fullest} ends with particle {int(order[ends[fullest] - 1])}")
