"""What MONOMER's regressor and classifier share."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, choose, listing, report
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models import validation
from neuromultiscale.models.additive import axes as axis_records
from neuromultiscale.models.additive.axes import Axis, learn_axis
from neuromultiscale.models.additive.changes import main_changes, report_rivals
from neuromultiscale.models.additive.priors import SHAPES, monomer_sampler
from neuromultiscale.models.additive.resolutions import by_resolution
from neuromultiscale.models.additive.sampling import noise_terms, sample, stored_verdict
from neuromultiscale.models.additive.tables import columns_like, covariate_table, linear_terms
from neuromultiscale.models.covariates import Adjustment, Coding
from neuromultiscale.models.diagnostics import Verdict
from neuromultiscale.models.outcomes import Design, ScalarModel, Target
from neuromultiscale.models.posterior import interval, pooled
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN
from neuromultiscale.samplers.core.runner import Draws

_LEAST_BINS, _BINS_IN_ALL, _MOST_JUMPS, _SUBJECTS_AT_ONCE = 256, 1024, 100, 2000


def _at(curves: np.ndarray, axis: Axis, found: np.ndarray) -> np.ndarray:
    """(subjects, draws). Between two bins, the mean is interpolated.

    A jump may lie anywhere in that gap, so the draws take turns over its places. For what training
    never saw, they take turns over the bins.
    """
    known, draws = np.nan_to_num(found), np.arange(len(curves))
    turns = (np.random.default_rng(0).permutation(draws) + 0.5) / len(draws)
    values = curves[draws, (known[:, None] + turns).astype(int)]
    means = np.interp(known, range(curves.shape[1]), curves.mean(axis=0))
    values[np.isnan(found)] = curves[draws, np.searchsorted(axis.shares.cumsum(), turns)]
    means[np.isnan(found)] = curves.mean(axis=0) @ axis.shares
    return values + (means - values.mean(axis=1))[:, None]


def _posterior(draws: Draws, axes: list[Axis], target: Target, levels: list[str]) -> xr.Dataset:
    """In the user's units, with every curve centred."""
    sizes, by_draw = [len(axis.counts) for axis in axes], ("chain", "draw")
    curves = axis_records.split_curves(draws["curves"], axes)
    means = np.stack([curve @ axis.shares for curve, axis in zip(curves, axes, strict=True)], -1)
    effect, intercept = (
        draws["curves"] - means.repeat(sizes, -1),
        draws["intercept"] + means.sum(-1),
    )
    posterior = xr.Dataset(
        {
            "intercept": (by_draw, target.centre + target.scale * intercept),
            "effect": ((*by_draw, "bin"), target.scale * effect),
            "n_pieces": ((*by_draw, "covariate"), draws["number"]),
            "slab_sd": (by_draw, target.scale * draws["slab_sd"]),
        },
        {
            "chain": range(effect.shape[0]),
            "draw": range(effect.shape[1]),
            "module": levels,
            "covariate": [axis.name for axis in axes],
        },
    )
    return posterior.assign(noise_terms(draws, target) if target.outcome.family == GAUSSIAN else {})


class MonomerModel(ScalarModel):
    """A sum of one curve for each column."""

    model_name = "monomer"
    covariates = None  # There is nothing else to adjust for.

    edges: str
    outliers = False  # Two classes have none.
    n_jumps: Any
    n_moves: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_choice("edges", self.edges, SHAPES)
        if self.n_moves is not None:
            validation.check_count("n_moves", self.n_moves, 60)
        for count in (counts := np.ravel(self.n_jumps).tolist()):
            validation.check_count("n_jumps", count, 1)
        if any(coarse >= fine for coarse, fine in pairwise([*counts, _MOST_JUMPS + 1])):
            raise InputError(f"n_jumps must rise, to at most {_MOST_JUMPS}, not {self.n_jumps!r}.")

    def brief(self) -> Self:
        return super().brief().set_params(n_draws=16, n_moves=400)

    def _learn_axes(self, X: Any) -> tuple[list[Axis], list[np.ndarray]]:
        table = covariate_table(X, 2)
        most_bins = max(_BINS_IN_ALL // table.shape[1], _LEAST_BINS)
        learned = [learn_axis(own, name, most_bins) for name, own in table.items()]
        if constant := [axis.name for axis, _ in learned if len(axis.counts) == 1]:
            report(f"{listing(constant)} can have no effect, being constant or missing throughout.")
        return [axis for axis, _ in learned], [bins for _, bins in learned]

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given a table with a column for each covariate, and the outcomes."""
        self._check_parameters()
        validation.check_subjects(X, y)
        axes, bins = self._learn_axes(X)
        target = self._encode(validation.check_target(y, len(bins[0])))
        draws, training = sample(
            self, monomer_sampler(axes, bins, target.outcome, self.edges, self.outliers)
        )
        training["n_jumps"] = "coarse_level", np.ravel(self.n_jumps).astype(int)
        names = "columns" if isinstance(X, pd.DataFrame) else "none"
        training = training.assign_attrs(
            target.notes, axes=axis_records.to_json(axes), names_from=names
        )
        levels = [f"level {number + 1}" for number in range(np.size(self.n_jumps) + 1)]
        self._adopt(_posterior(draws, axes, target, levels), training)
        if self._diagnosing:
            report_rivals(self._axes, list(self._curves.values()), bins)
        return self

    def _design(self, X: Any, y: Any) -> Design:
        axes, _ = self._learn_axes(X)

        def centre(X: Any) -> np.ndarray:
            return linear_terms(axes, columns_like(X, axes, False, type(self).__name__))

        return Design(terms := centre(X), Adjustment.learn(terms, Coding([])), pd.Index([]), centre)

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self._axes = axis_records.from_json(training.attrs["axes"])
        self.levels_ = posterior["module"].values.tolist()
        self._name_features(posterior["covariate"])
        self.covariate_categories_ = {a.name: None if a.is_number else a.labels for a in self._axes}
        self.intercept_ = float(posterior["intercept"].mean())
        self.inclusion_ = (posterior["n_pieces"] > 0).mean(["chain", "draw"]).to_series()
        curves = axis_records.split_curves(pooled(posterior["effect"]), self._axes)
        self._curves = dict(zip(posterior["covariate"].values.tolist(), curves, strict=True))

    def _verdict(self) -> Verdict:
        return stored_verdict(self._training, self._n_draws)

    def _by_level(self, axis: Axis, curves: np.ndarray) -> np.ndarray:
        n_jumps = self._training["n_jumps"].values.tolist()
        return by_resolution(curves, axis.shares, len(axis.values), n_jumps)

    def _locate(self, X: Any) -> list[np.ndarray]:
        check_is_fitted(self)
        columns = columns_like(
            X, self._axes, hasattr(self, "feature_names_in_"), type(self).__name__
        )
        return [axis.locate(column) for axis, column in zip(self._axes, columns, strict=True)]

    def _summed(self, found: list[np.ndarray], curves: list[np.ndarray]) -> Iterator[np.ndarray]:
        for start in range(0, len(found[0]), _SUBJECTS_AT_ONCE):
            parts = zip(curves, self._axes, found, strict=True)
            some = slice(start, start + _SUBJECTS_AT_ONCE)
            yield reduce(np.add, (_at(own, axis, at[some]) for own, axis, at in parts))

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        found, curves = self._locate(X), list(self._curves.values())
        if self.levels_[module] != self.levels_[-1]:
            curves = [self._by_level(axis, self._curves[axis.name])[module] for axis in self._axes]
        return (
            draws + pooled(self.posterior_["intercept"]) for draws in self._summed(found, curves)
        )

    def _band(
        self,
        axis: Axis,
        levels: np.ndarray,
        level: str | int,
        cumulative: bool,
        prob: float,
        show: Any = np.positive,
    ) -> pd.DataFrame:
        wanted = choose(
            level if isinstance(level, str) else f"level {level}", [*self.levels_, TOTAL], "level"
        )
        place = len(levels) - 1 if wanted == TOTAL else self.levels_.index(wanted)
        alone = place and not cumulative and wanted != TOTAL
        draws = show(levels[place] - levels[place - 1] if alone else levels[place])
        lower, upper = interval(draws, prob)
        ordered = np.arange(len(axis.counts)) < len(axis.values)
        columns = {"value": pd.Series(axis.labels), "ordered": ordered, "n_subjects": axis.counts}
        return pd.DataFrame(columns | {"mean": draws.mean(axis=0), "lower": lower, "upper": upper})

    def effect(
        self,
        covariate: str,
        level: str | int = TOTAL,
        *,
        cumulative: bool = False,
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """A covariate's curve with its pointwise band: a row for each bin or category.

        It is relative to the average subject. A `level` gives that level's share, or with
        `cumulative` the sum of the levels so far.
        """
        check_is_fitted(self)
        name = choose(str(covariate), list(self._curves), "covariate")
        axis = self._axes[list(self._curves).index(name)]
        return self._band(axis, self._by_level(axis, self._curves[name]), level, cumulative, prob)

    def summary(self) -> pd.DataFrame:
        """A row for each major change of each curve, from `start` to `end` of the covariate.

        `mean` is the change in the outcome, or in its log odds. `selected` means that its
        `sign_probability` is at least 0.95. `level` is the first that holds half of it. A covariate
        with no sure change has one row, for its likeliest.
        """
        check_is_fitted(self)
        tables = [
            main_changes(axis, self._by_level(axis, self._curves[axis.name]), self.levels_)
            for axis in self._axes
        ]
        return pd.concat(tables, ignore_index=True)

    def _findings(self) -> pd.DataFrame:
        """Changes lie elsewhere in each fold, so a covariate counts once, by its largest."""
        summary = self.summary()
        largest = summary.assign(size=summary["mean"].abs()).sort_values(["selected", "size"])
        rows = largest.drop_duplicates("covariate", keep="last").sort_index()
        return rows.assign(level="covariate", region=rows["covariate"])

    def bin_positions(self, X: Any) -> list[np.ndarray]:
        return self._locate(X)
