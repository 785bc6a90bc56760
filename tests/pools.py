"""The pool of a queue's device."""

import gc
import itertools
from typing import NamedTuple

import sycl_algos as sa
from sycl_algos._arrays.queues import chain_for


class Usage(NamedTuple):
    in_use: int
    cached: int
    peak: int
    cache_limit: int


class Pool:
    def __init__(self, queue):
        self.chain = chain_for(queue)

    def usage(self):
        return Usage(*self.chain.pool_usage())

    def settle(self):
        gc.collect()
        sa.empty_cache()
        return self.usage().in_use

    def scratch(self, call):
        """The bytes that `call` used beyond its results, the bytes that those hold, and them."""
        before = self.settle()
        result = call()
        usage = self.usage()
        return usage.peak - usage.in_use, usage.in_use - before, result


def attempts(pool, call, fewest=1):
    """Fails each allocation of `call` in turn, and yields after each. Then the call succeeds."""
    before = pool.settle()
    for nth in itertools.count(1):
        pool.chain.refuse_allocation(nth)
        try:
            result = call()
        except MemoryError as error:
            assert "cannot allocate" in str(error)
        else:
            assert nth > fewest
            return result
        finally:
            pool.chain.refuse_allocation(0)
        assert pool.settle() == before
        yield
