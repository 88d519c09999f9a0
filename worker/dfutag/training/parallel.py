"""Runs fits on every core, with a progress bar on a terminal."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

Result = TypeVar("Result")


def in_parallel(title: str, job: Callable[..., Result], calls: Sequence[tuple[Any, ...]]) -> list[Result]:
    """Processes, not threads: liblinear keeps its random state in a global, so threads would spoil determinism."""
    results = Parallel(n_jobs=-1, return_as="generator")
    console = Console(stderr=True)
    running = results(delayed(job)(*arguments) for arguments in calls)
    return list(track(running, title, len(calls), console=console, transient=True, disable=not console.is_terminal))
