"""The reductions, scans and softmax in plain PyTorch, group by group, for their gradients."""

import itertools

import torch

REDUCE = {
    "sum": lambda x: x.sum(0),
    "mean": lambda x: x.mean(0),
    "prod": lambda x: x.prod(0),
    "min": lambda x: x.amin(0),
    "max": lambda x: x.amax(0),
    "var": lambda x: x.var(0, correction=0),
    "std": lambda x: x.std(0, correction=0),
    "logsumexp": lambda x: x.logsumexp(0),
    "first": lambda x: x[0],
    "last": lambda x: x[-1],
    "median": lambda x: x.quantile(0.5, 0),
}
SCAN = {
    "sum": lambda x: x.cumsum(0),
    "prod": lambda x: x.cumprod(0),
    "min": lambda x: x.cummin(0).values,
    "max": lambda x: x.cummax(0).values,
}


def segments(offsets):
    return [list(range(*ends)) for ends in itertools.pairwise(offsets)]


def slots(index, size):
    return [[i for i, own in enumerate(index) if own == slot] for slot in range(size)]


def reduced(x, groups, op, skipna=False):
    """An empty group gives a constant 0."""
    if x.ndim > 1:
        return torch.stack([reduced(each, groups, op, skipna) for each in x.unbind(1)], 1)
    taken = [x[group][~x[group].isnan()] if skipna else x[group] for group in groups]
    return torch.stack([REDUCE[op](each) if len(each) else x.new_zeros(()) for each in taken])


def within(x, groups, function, others=lambda rows: rows):
    """`function` of each group's rows in their places, and `others` of the rest."""
    result = others(x).clone()
    for group in filter(None, groups):
        result[group] = function(x[group])
    return result


def scanned(x, groups, op, exclusive=False):
    def scan(rows):
        whole = SCAN[op](rows)
        return torch.cat([torch.zeros_like(rows[:1]), whole[:-1]]) if exclusive else whole

    return within(x, groups, scan)


def pair(x, y, groups, op):
    function = (lambda both: both.cov(correction=0)) if op == "cov" else torch.corrcoef
    return torch.stack([function(torch.stack([x[group], y[group]]))[0, 1] for group in groups])
