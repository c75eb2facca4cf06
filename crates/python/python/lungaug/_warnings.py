"""The library's warnings, as Python warnings that point at the user's own line."""

import inspect
import warnings
from collections.abc import Iterable


def warn_all(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=_frames_in_package())


def _frames_in_package() -> int:
    """How many of the innermost frames, this one included, are lungaug's."""
    count = 0
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        count += 1
        frame = frame.f_back
    return count
