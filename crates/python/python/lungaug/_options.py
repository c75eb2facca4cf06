"""The keywords that `train`, `evaluate` and `compare` share, and their form for the native module."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from . import _native
from ._pipeline import Pipeline
from ._scans import Run


class Options(TypedDict, total=False):
    """How the files are read, and what computes. Each is the command's option of the same name."""

    series: int | str | None
    hu_offset: float | None
    hu_window: tuple[float, float] | None
    spacing: Sequence[float] | None
    orientation: str | None
    mask_order: Literal["same", "reversed"] | None
    assume_even: bool
    map: Mapping[int, int]
    names: Mapping[int, str]
    priority: Sequence[str]
    unlabelled: Literal["ignore", "background"] | None
    cells: int | None
    device: str
    executor: Literal["tuned", "plain"] | None
    precision: str | None
    threads: int | None


class TrainingOptions(Options, total=False):
    """Also the overrides of a recipe that have options of their own."""

    disease: Sequence[int] | None
    extrapulmonary: Sequence[int] | None
    outside: Sequence[int] | None
    ignore: Sequence[int] | None
    classes: Sequence[int] | None
    rois_per_class: int | None
    init: Run | str | os.PathLike[str] | None
    memory: float | None


class EvaluationOptions(Options, total=False):
    """Also the options of `Run.predict`."""

    tile: int | None
    overlap: float | None
    flips: bool | None
    trained_offset: float | None
    trained_window: tuple[float, float] | None
    postprocessing: bool


def own_options(function: str, options: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    """The options that the TypedDict `kind` adds to `Options`. One that it lacks is an error."""
    for key in options.keys() - kind.__annotations__.keys():
        advice = "; give any other setting of a recipe in settings={...}" if kind is TrainingOptions else ""
        raise TypeError(f"{function}() got an unexpected keyword argument {key!r}{advice}")
    return {key: value for key, value in options.items() if key not in Options.__annotations__}


def check_range(keyword: str, value: int | None, low: int, high: int) -> None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"`{keyword}` is {value}; give a number from {low} to {high}")


def common_keywords(
    options: Options, replace: bool, on_progress: Callable[[str, float, str | None], None]
) -> _native.CommonKeywords:
    check_range("threads", options.get("threads"), 1, 1024)
    series = options.get("series")
    return {
        "data": {
            "series": None if series is None else str(series),
            "hu_offset": options.get("hu_offset"),
            "hu_window": options.get("hu_window"),
            "spacing": options.get("spacing"),
            "orientation": options.get("orientation"),
            "mask_order": options.get("mask_order"),
            "priority": list(options.get("priority", ())),
            "assume_even": options.get("assume_even", False),
            "map": list(options.get("map", {}).items()),
            "names": dict(options.get("names", {})),
            "unlabelled": options.get("unlabelled"),
            "cells": options.get("cells"),
        },
        "machine": {
            "device": options.get("device", "auto"),
            "executor": options.get("executor"),
            "precision": options.get("precision"),
        },
        "threads": options.get("threads"),
        "replace": replace,
        "on_progress": on_progress,
    }


def overrides_json(keywords: Mapping[str, Any], settings: Mapping[str, Any] | None) -> str:
    """The keywords that were given, and then `settings`, as the JSON of a recipe's settings."""
    # In a recipe 0 means no limit, which is not what a caller means by it.
    for key in ["steps", "max_seconds", "memory"]:
        if keywords.get(key) is not None and not keywords[key] > 0:
            raise ValueError(f"`{key}` is {keywords[key]}; give a number above 0")
    given = {"memory_gb" if key == "memory" else key: value for key, value in keywords.items() if value is not None}
    return json.dumps(given | dict(settings or {}), default=_as_setting, allow_nan=False)


def _as_setting(value: Any) -> Any:
    if isinstance(value, Pipeline):
        return str(value)
    if isinstance(value, Run):
        return os.fspath(value.folder)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a setting cannot be a {type(value).__name__}; give a number, a string, a list or a dict")
