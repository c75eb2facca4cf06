"""A class for each registered augmentation, made from its declaration.

A tuple is a range, a list is a list, and a string is written as in a pipeline: `Blur(sigma="0.5..1mm")`.
"""

import inspect
from typing import Any

import numpy as np

from . import _native
from ._pipeline import Pipeline

__all__: list[str] = []


def _text(value: Any, is_range: bool = False) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if not isinstance(value, tuple | list):
        return str(value)
    items = [_text(item) for item in value]
    return "..".join(items) if is_range and len(items) == 2 else f"[{', '.join(items)}]"


def _define(name: str, class_name: str, doc: str, parameters: list[tuple[str, str, bool, bool]]) -> type[Pipeline]:
    ranges = {key for key, _, is_range, _ in parameters if is_range}

    def __init__(self: Pipeline, *choices: Any, **settings: Any) -> None:
        unnamed = [
            str(step) for choice in choices for step in (choice if isinstance(choice, list | tuple) else [choice])
        ]
        named = [f"{key}={_text(value, key in ranges)}" for key, value in settings.items()]
        Pipeline.__init__(self, f"{name}({', '.join(unnamed + named)})")

    signature = inspect.Signature(
        [
            inspect.Parameter(key, inspect.Parameter.VAR_POSITIONAL)
            if is_unnamed
            else inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default)
            for key, default, _, is_unnamed in sorted(parameters, key=lambda parameter: not parameter[3])
        ]
    )
    members = {"__init__": __init__, "__doc__": doc, "__module__": __name__, "__signature__": signature}
    return type(class_name, (Pipeline,), members)


for _description in _native.augmentations():
    globals()[_description[1]] = _define(*_description)
    __all__.append(_description[1])
