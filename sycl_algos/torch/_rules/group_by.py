from .rule import Rule

RULES = dict.fromkeys(["groupby_reduce", "reduce_by_segment"], Rule(("keys", "values")))
RULES["aggregate"] = Rule(("keys", "aggregates"))
