"""How gradients flow through each function. A primitive's module here has its `RULES`."""

import importlib
import pkgutil

from .rule import Rule

_RULES: dict[str, Rule] = {}
for _module in pkgutil.iter_modules(__path__):
    _RULES |= getattr(importlib.import_module(f"{__name__}.{_module.name}"), "RULES", {})
_NO_GRADIENT = Rule()


def rule_of(function: str) -> Rule:
    return _RULES.get(function, _NO_GRADIENT)
