"""How gradients flow through each function. A primitive's module here has its `RULES`."""

import importlib
import pkgutil

from .rule import Rule

_RULES: dict[str, Rule] = {}
_NO_GRADIENT = Rule()


def load() -> None:
    """The rules call the functions, so they come after those."""
    for module in pkgutil.iter_modules(__path__):
        _RULES.update(getattr(importlib.import_module(f"{__name__}.{module.name}"), "RULES", {}))


def rule_of(function: str) -> Rule:
    return _RULES.get(function, _NO_GRADIENT)
