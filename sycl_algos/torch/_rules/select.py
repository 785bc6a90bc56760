from .rule import Rule

RULES = {"select": Rule(("columns",))}
