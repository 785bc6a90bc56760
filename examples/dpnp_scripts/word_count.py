"""The commonest words, and pairs of words, in a text of word numbers. It uses dpnp alone."""

import sys

import dpnp
import numpy

length = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
vocabulary = 50_000
words = dpnp.asarray((vocabulary ** numpy.random.default_rng(0).random(length)).astype("int64"))

counts = dpnp.bincount(words)
print("commonest words:", dpnp.argsort(counts, descending=True)[:3])

pairs, counts = dpnp.unique(words[:-1] * vocabulary + words[1:], return_counts=True)
best = dpnp.argsort(counts, descending=True)[:3]
print("distinct pairs:", pairs.size)
print("commonest pairs:", [divmod(int(pair), vocabulary) for pair in pairs[best]])
