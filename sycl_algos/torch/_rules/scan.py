from .rule import Rule, along_axis

RULES = {"scan": Rule(("values",), vmap=along_axis("values"))}
