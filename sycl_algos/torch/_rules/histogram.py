from .rule import Rule

RULES = {"histogram": Rule(("weights",))}
