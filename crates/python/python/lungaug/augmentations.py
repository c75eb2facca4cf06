"""A class for each registered augmentation, made from its declaration.

A tuple is a range, a list is a list, and a string is written as in a pipeline: `Blur(sigma="0.5..1mm")`.
Each parameter is a read-only attribute, in that form.
"""

import inspect
from typing import Any

import numpy as np

from . import _native
from ._pipeline import Pipeline

__all__: list[str] = []


def _text(value: Any, is_range: bool = False) -> str:
    """A value as a pipeline's text has it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if not isinstance(value, tuple | list):
        return str(value)
    items = [_text(item, is_range) for item in value]
    is_pair = len(items) == 2 and not any(".." in item for item in items)
    return "..".join(items) if is_range and is_pair else f"[{', '.join(items)}]"


def _attribute(parameter: "_native.ParameterDescription") -> property:
    def value(step: Pipeline) -> Any:
        found = dict(step._native.parameters())[parameter["name"]]
        return [Pipeline(text) for text in found] if parameter["is_positional"] else found

    return property(value)


def _signature(parameters: "list[_native.ParameterDescription]") -> inspect.Signature:
    positional = []
    keyword_only = []
    for parameter in parameters:
        name = parameter["name"]
        if parameter["is_positional"]:
            positional.append(inspect.Parameter(name, inspect.Parameter.VAR_POSITIONAL))
        else:
            keyword_only.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=parameter["default"]))
    return inspect.Signature(positional + keyword_only)


def _define_class(description: "_native.AugmentationDescription") -> type[Pipeline]:
    ranges = {parameter["name"] for parameter in description["parameters"] if parameter["is_range"]}

    def __init__(self: Pipeline, *choices: Any, **settings: Any) -> None:
        arguments: list[str] = []
        for choice in choices:
            steps = choice if isinstance(choice, list | tuple) else [choice]
            arguments.extend(map(str, steps))
        arguments.extend(f"{key}={_text(value, key in ranges)}" for key, value in settings.items())
        Pipeline.__init__(self, f"{description['name']}({', '.join(arguments)})")

    members: dict[str, Any] = {
        "__init__": __init__,
        "__doc__": description["doc"],
        "__module__": __name__,
        "__signature__": _signature(description["parameters"]),
    }
    for parameter in description["parameters"]:
        # A parameter such as gamma's `invert` must not hide the method.
        suffix = "_" if hasattr(Pipeline, parameter["name"]) else ""
        members[parameter["name"] + suffix] = _attribute(parameter)
    return type(description["class_name"], (Pipeline,), members)


for _description in _native.augmentations():
    globals()[_description["class_name"]] = _define_class(_description)
    __all__.append(_description["class_name"])
