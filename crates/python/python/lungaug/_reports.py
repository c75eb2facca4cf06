"""The progress and the results of `train`, `evaluate` and `compare`, in a terminal or a notebook."""

from __future__ import annotations

import html
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Progress:
    """How far the work has got.

    Attributes:
        stage: What it is doing, such as "reading", "training" or "scoring".
        fraction: How much of that stage is done, from 0 to 1.
        message: What the command prints at this point, such as the losses of a validation.
    """

    stage: str
    fraction: float
    message: str | None


class _ProgressPrinter:
    """Prints messages to stderr and, in a terminal or a notebook, a status line that is overwritten."""

    def __init__(self) -> None:
        self._has_status = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._status = ""

    def __call__(self, progress: Progress) -> None:
        if progress.message is not None:
            self.set_status("")
            print(progress.message, file=sys.stderr, flush=True)
        self.set_status(f"{progress.stage} {progress.fraction:.0%}")

    def set_status(self, status: str) -> None:
        if self._has_status and status != self._status:
            print(f"\r{' ' * len(self._status)}\r{status}", end="", file=sys.stderr, flush=True)
            self._status = status


@contextmanager
def following(progress: bool | Callable[[Progress], object]) -> Iterator[Callable[[str, float, str | None], None]]:
    """The native module's callback for a `progress` keyword."""
    printer = _ProgressPrinter()

    def on_progress(stage: str, fraction: float, message: str | None) -> None:
        if callable(progress):
            progress(Progress(stage, fraction, message))
        elif progress:
            printer(Progress(stage, fraction, message))

    try:
        yield on_progress
    finally:
        printer.set_status("")


class Results(dict[str, Any]):
    """What the command prints with `--json`. A notebook shows the report instead.

    Attributes:
        html: The report, as a self-contained page, if there is one.
    """

    def __init__(self, values: Mapping[str, Any], html: str | None = None) -> None:
        super().__init__(values)
        self.html = html

    def _repr_html_(self) -> str | None:
        return notebook_html(self.html)


def read_report(folder: Path) -> str | None:
    report = folder / "report.html"
    return report.read_text(encoding="utf-8") if report.is_file() else None


def notebook_html(page: str | None) -> str | None:
    """The page in a frame, which keeps its style and its script apart from the notebook's."""
    if page is None:
        return None
    attributes = 'title="lungaug report" sandbox="allow-scripts" style="width: 100%; height: 48em; border: 0"'
    return f'<iframe {attributes} srcdoc="{html.escape(page)}"></iframe>'
