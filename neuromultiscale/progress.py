"""The progress bar, and lines that explain a wait."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress


def explain_wait(text: str) -> None:
    """Print a line above any bar, in terminals and notebooks only."""
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        print(text, file=sys.stderr)


@contextmanager
def progress_bar(label: str, total: int, show: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. It shows in terminals only, and leaves no trace."""
    console = Console(stderr=True)
    if not (show and console.is_terminal):
        yield lambda steps: None
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps: bar.advance(task, steps)
