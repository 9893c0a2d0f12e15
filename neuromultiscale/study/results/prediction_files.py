"""The files of `predict`: the table of predictions, and beside it any scores and their plot."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from neuromultiscale.errors import listing
from neuromultiscale.evaluation.external import Validation
from neuromultiscale.io.sessions import with_row_columns
from neuromultiscale.io.tables import write_table
from neuromultiscale.study.inputs.options import PredictOptions
from neuromultiscale.study.notes import Say
from neuromultiscale.study.results.record import Record
from neuromultiscale.study.results.single_files import (
    FIGURE_SUFFIXES,
    TABLE_SUFFIXES,
    check_file,
    has_header,
    holds_our_figure,
    holds_predictions,
    refuse_files_of_fit,
    write_figure,
)

_ESTIMATE = "metric,mean,lower,upper"
# Each is a table of a `Validation`, with the headers that it can have.
_HEADERS = {
    "scores": [f"model,{_ESTIMATE}"],
    "comparisons": [f"model,{_ESTIMATE}"],
    "calibration": [_ESTIMATE, f"class,{_ESTIMATE}"],
    "confusion": ["observed,predicted,count,balanced_count"],
}
_PLOT = "plot"


class PredictionFiles:
    """With `--out new.tsv`, the scores are in `new_scores.tsv`, `new_plot.png` and so on."""

    def __init__(self, options: PredictOptions, record: Record, has_classes: bool):
        self._options = options
        self._record = record
        self._out = options.out
        tables = [name for name in _HEADERS if has_classes or name != "confusion"]
        self._written = [*tables, _PLOT] if options.target else []

    def _path(self, name: str) -> Path:
        suffix = ".png" if name == _PLOT else self._out.suffix
        return self._out.parent / f"{self._out.stem}_{name}{suffix}"

    @staticmethod
    def _is_ours(name: str, path: Path) -> bool:
        return holds_our_figure(path) if name == _PLOT else has_header(path, _HEADERS[name])

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse to replace an input, a file of the fit, or unasked, a file that is not ours."""
        overwrite = self._options.overwrite
        refuse_files_of_fit(self._out, self._options.folder, self._record)
        check_file(self._out, TABLE_SUFFIXES, inputs, overwrite, holds_predictions)
        for name in self._written:
            path = self._path(name)
            suffixes = (*TABLE_SUFFIXES, *FIGURE_SUFFIXES)
            refuse_files_of_fit(path, self._options.folder, self._record)
            check_file(path, suffixes, inputs, overwrite, partial(self._is_ours, name))

    def write_predictions(self, table: pd.DataFrame, say: Say) -> None:
        """Write `--out`, and point out earlier scores beside it, which would pass for its own."""
        write_table(with_row_columns(table), self._out)
        others = {name: self._path(name) for name in [*_HEADERS, _PLOT]}
        stale = [
            path
            for name, path in others.items()
            if name not in self._written and path.is_file() and self._is_ours(name, path)
        ]
        if stale:
            say(f"Left from an earlier run, and not about these predictions: {listing(stale)}.")

    def write_scored(
        self, table: pd.DataFrame, target: pd.Series, validation: Validation, say: Say
    ) -> None:
        """Write the predictions with what was observed, and the scores beside them."""
        from neuromultiscale.plotting.scores import plot_predictions  # It is slow to import.

        labels = validation.outcome.labels
        figure = plot_predictions(validation, str(labels[1] if labels else target.name))
        observed = target.reindex(table.index).to_frame("observed")
        observed["scored"] = table.index.isin(validation.predictions.index)
        self.write_predictions(observed.join(table), say)
        for name in self._written:
            if name == _PLOT:
                write_figure(figure, self._path(name))
            else:
                write_table(getattr(validation, name), self._path(name))
        say(f"The scores are in {listing(map(self._path, self._written))}.")
