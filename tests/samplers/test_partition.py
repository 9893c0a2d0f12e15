"""The samplers of learned cells against enumeration, and against their priors."""

from unittest import mock

import exact
import exact_cells
import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import log_expit, log_ndtr

import neuromultiscale as nms
from neuromultiscale.models.partition import geometry, priors
from neuromultiscale.samplers.core.collapsed import empty_regression, fill_normal_equations
from neuromultiscale.samplers.partition import moves, runs
from neuromultiscale.samplers.partition.islands import SQUARED_RADII, Islands

SCALE = 0.4
DRAWS = 6000
ISLAND_WEIGHTS = 6, 2
ISLAND_SPREAD = 2.5
RUNS = {"n_chains": 1, "n_draws": DRAWS, "n_jobs": 1, "random_state": 0}
MASK = np.array([[1, 1, 1], [1, 1, 0]], bool)
# The check on the gain in fit judges the middle of the runs, and these tests their ends.
ends_of_runs = pytest.mark.filterwarnings(
    "ignore:Level 1 had not.* R-hat is 1.00 .* the fit changed"
)


@pytest.fixture(autouse=True)
def _known_settings(monkeypatch):
    monkeypatch.setattr(priors, "slab_scale", lambda values, n_cells: SCALE)
    monkeypatch.setattr(geometry, "_SMOOTH_WIDTHS", 1)


@pytest.fixture
def _one_radius(monkeypatch):
    """An island reaches one step of the grid."""

    def islands(self, n_cells, proposal):
        step = int(np.unique(self.point_coords)[1])
        edges = np.array([SQUARED_RADII.tolist().index(step**2)])
        spread = np.where(np.arange(SQUARED_RADII.size), ISLAND_SPREAD, 1)
        return Islands(edges, spread, proposal)

    monkeypatch.setattr(geometry.VoronoiGeometry, "islands", islands)


def tiny(n_points, n=16):
    rng = np.random.default_rng(3)
    X = exact.standardise(rng.standard_normal((n, n_points)) + 0.5 * rng.standard_normal((n, 1)))
    return X, exact.standardise(X @ [1, 1, -0.6, 0.3, 0][:n_points] + rng.standard_normal(n))


def grid_partitions(model):
    rank = np.argsort(model._state.centring.in_use)
    return exact_cells.voronoi_partitions(np.argwhere(MASK), rank, ISLAND_WEIGHTS, ISLAND_SPREAD)


def level_maps(model):
    """Return the maps by (draw, level, point), in the order of X."""
    return model._partitions.cells.at(np.argsort(model._state.centring.in_use), len(model.n_cells))


def assert_same_draws(ours, theirs):
    """Compare each point's distribution function, to within four Monte Carlo errors."""
    for cut in (-0.3, -0.1, -1e-9, 1e-9, 0.1, 0.3, 0.6):
        assert_allclose(
            (ours > cut).mean(axis=0), (theirs > cut).mean(axis=0), atol=2 * (1.5 / DRAWS) ** 0.5
        )


def assert_two_levels(model, X, y, partitions):
    """Check with joint moves at both levels, and then with local ones at the second."""
    maps = None
    for most_jointly, n_moves in [(100, 500), (0, 1200)]:
        with mock.patch.object(priors, "_MOST_JOINTLY", most_jointly):
            model.set_params(n_cells=(2, 3), n_moves=(500, n_moves), **RUNS).fit(X, y)
        if maps is None:
            maps, cells = exact_cells.two_levels(X, y, partitions(model), SCALE, 2 * DRAWS)
        ours = level_maps(model)
        for level in range(2):
            assert_same_draws(ours[:, level], maps[level])
        assert_same_draws(ours.sum(axis=1), maps.sum(axis=0))
        assert_allclose(ours.sum(axis=1).mean(axis=0), model.coef_)
        assert_allclose(model.level_summary()["cells"], cells.mean(axis=1), atol=0.055)


@ends_of_runs
@pytest.mark.usefixtures("_one_radius")
def test_voronoi_matches_enumeration_on_a_masked_grid():
    assert_two_levels(nms.VoronoiRegressor(mask=MASK), *tiny(5), grid_partitions)


@pytest.mark.parametrize(
    ("edges", "n_points", "widths"), [("step", 4, [0]), ("smooth", 3, [0, 0.5])]
)
@ends_of_runs
def test_steps_match_enumeration(edges, n_points, widths):
    partitions = exact_cells.line_partitions(n_points, widths, np.array([1.2, 2.8][: len(widths)]))
    assert_two_levels(nms.FunctionalRegressor(edges=edges), *tiny(n_points), lambda _: partitions)


@pytest.mark.parametrize(("link", "log_cdf"), [("logit", log_expit), ("probit", log_ndtr)])
@pytest.mark.usefixtures("_one_radius")
def test_two_classes_match_the_weighted_prior(link, log_cdf):
    """The classes overlap well, or else few draws of the prior would carry any weight."""
    X, score = tiny(5, n=20)
    y = (score + 2.5 * np.random.default_rng(1).standard_normal(20) > 0) * 1
    model = nms.VoronoiClassifier(mask=MASK, n_cells=[2], n_moves=1000, link=link, **RUNS).fit(X, y)
    maps, weights = exact_cells.binary_level(X, y, grid_partitions(model), SCALE, log_cdf, 600_000)
    ours = level_maps(model)[:, 0]
    assert_same_draws(ours, np.random.default_rng(0).choice(maps, 10 * DRAWS, p=weights))


@pytest.mark.parametrize("estimator", [nms.VoronoiRegressor, nms.FunctionalRegressor])
@pytest.mark.parametrize("most_jointly", [0, 100])
def test_without_the_likelihood_the_prior_comes_back(estimator, most_jointly, monkeypatch):
    monkeypatch.setattr(priors, "_MOST_JOINTLY", most_jointly)
    rng = np.random.default_rng(0)
    on_line = estimator is nms.FunctionalRegressor
    X = rng.standard_normal((4, 36) if on_line else (4, 6, 6))
    X = exact.standardise(X)
    settings = RUNS | {"n_draws": 2000, "n_moves": [1000, 2400]}
    model = estimator(n_cells=(2, 5), noise_variance=1e24, **settings).fit(X, [-1, 1, -1, 1])
    draws = model.posterior_.isel(chain=0)
    added = np.diff(draws["n_cells"].values, prepend=1)

    def fits(counts, weights):
        return stats.chisquare(counts, weights / np.sum(weights) * np.sum(counts)).pvalue > 1e-3

    prior = stats.poisson.pmf(np.arange(5), 1)
    assert fits(np.bincount(added[:, 0]), prior)  # The bounds are 0 and 4, and both are reached.
    prior = np.append(stats.poisson.pmf(np.arange(8), 3), stats.poisson.pmf(range(8, 13), 3).sum())
    assert fits(np.bincount(added[:, 1].clip(max=8)), prior)
    anchors = draws["anchor"].values[:, 1]
    assert fits(np.bincount(anchors[anchors >= 0])[on_line:], np.ones(36 - on_line))
    shares = (draws["n_included"] + rng.random(added.shape)) / (draws["n_cells"] + 1)
    values = draws["value"] / draws["slab_sd"]
    if not on_line:
        islands = model._state.geometry.islands(2, None)
        edges = draws["edge"].values[:, 0]
        values[:, 0] /= islands.spread[edges]
        added_edges = edges[:, 1:][draws["anchor"].values[:, 0, 1:] >= 0]
        assert_allclose((added_edges > 0).mean(), 6 / 8, atol=0.03)
        assert fits(np.bincount(added_edges)[islands.edges], np.ones(islands.edges.size))
        assert not edges[:, 0].any()
    for level in range(2):
        level_values = values.values[:, level]
        assert stats.kstest(shares[:, level], "uniform").pvalue > 1e-3
        assert stats.kstest(draws["slab_sd"][:, level] / SCALE, "halfcauchy").pvalue > 1e-3
        assert stats.kstest(level_values[level_values != 0], "norm").pvalue > 1e-3
    if on_line:
        assert_allclose(draws["edge"].values[:, 1][anchors > 0].mean(), 0.7, atol=0.025)


@settings(max_examples=12)
@given(
    st.integers(1, 4), st.integers(40, 1500), st.integers(1, 3), st.booleans(), st.integers(0, 99)
)
def test_the_sums_kept_through_moves_are_those_of_the_drawn_cells(
    n_axes, n_points, n_domains, on_grid, seed
):
    """These clouds have many chunks, so a move looks only at the points near it."""
    rng = np.random.default_rng(seed)
    fits = []
    snapshot = runs._snapshot
    coords = np.unique(rng.integers(0, 12 if on_grid else 10**5, (n_points, n_axes)), axis=0)
    table = {**dict(enumerate(coords.T)), "part": rng.choice(list("abc")[:n_domains], len(coords))}
    X = exact.standardise(rng.standard_normal((30, len(coords))))
    y = exact.standardise(X[:, : len(coords) // 3].sum(axis=1))

    def recording(chain, intercepts):
        fits.append(chain.fit.level.copy())
        return snapshot(chain, intercepts)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "_snapshot", recording)
        model = nms.VoronoiRegressor(
            coords=pd.DataFrame(table), n_cells=(6, 20, 120), n_jobs=1, random_state=seed
        ).brief()
        model.fit(X, y)
    assert_allclose(np.reshape(fits[1::2], (-1, 3, 30)), level_maps(model) @ X.T, atol=1e-4)


def test_a_small_island_has_a_slab_that_is_wider_in_proportion():
    grid = np.argwhere(np.ones((128, 128)))
    _, cloud = geometry.VoronoiGeometry.arrange(grid, np.zeros(len(grid)))
    islands = cloud.islands(16, None)
    radii = np.sqrt(SQUARED_RADII[islands.edges]) / np.unique(cloud.point_coords)[1]
    cells = np.pi * radii**2 / 32**2
    small = cells < 1
    assert small.sum() > 10
    assert_allclose(islands.spread[islands.edges[small]], 1 / cells[small], rtol=0.3)
    assert islands.spread[islands.edges[-1]] == 1
    assert islands.spread[0] == 1


def test_the_radii_that_stored_models_refer_to_are_whole_cube_roots_of_powers_of_two():
    assert SQUARED_RADII[0] == 2**62
    for number, squared in enumerate(SQUARED_RADII[1:].tolist(), start=1):
        assert squared**3 <= 2**number < (squared + 1) ** 3


def test_a_grid_with_unequal_spacings_keeps_its_ties():
    grid = np.argwhere(np.ones((9, 7, 5))) * [3, 3, 4]
    order, cloud = geometry.VoronoiGeometry.arrange(0.7 * grid - 11.3, np.zeros(len(grid)))
    step = cloud.point_coords.max() // grid.max()
    assert (cloud.point_coords == step * grid[order]).all()


def test_births_weighted_by_their_ratios_have_the_prior_and_deaths_undo_them():
    """Point 0 is taken, and islands are offered to the other three very unequally."""
    rng = np.random.default_rng(0)
    proposal = np.cumsum([0, 0.2, 0.5, 0.2, 0.1])
    islands = Islands(np.array([3]), np.ones(SQUARED_RADII.size), proposal)
    regression = empty_regression(2, np.ones((1, 4)), np.zeros(1))
    log_count = np.log([1, 2])
    weights = np.zeros((2, 4))
    for _ in range(4000):
        cells = moves.first_cells(np.array([0]), 2, 4)
        regression.included[1] = regression.n_included[0] = 0
        birth = moves.propose_birth(cells, regression, log_count, islands, rng)
        if birth == moves.NO_MOVE:
            continue
        weights[min(birth.edge, 1), birth.anchor] += np.exp(birth.log_ratio) / 4000
        moves.apply_move(cells, birth)
        cells.edge[1] = birth.edge
        regression.included[1] = regression.n_included[0] = birth.included
        death = moves.propose_death(cells, regression, log_count, islands, rng)
        assert death.log_ratio == pytest.approx(-birth.log_ratio)
    assert_allclose(weights, 2 * np.outer([2 / 8, 6 / 8], [0, 1 / 3, 1 / 3, 1 / 3]), rtol=0.2)


def test_the_normal_equations_of_more_rows_than_the_cache_holds():
    rng = np.random.default_rng(0)
    regression = empty_regression(70, rng.standard_normal((2, 208)), np.ones(2))
    regression.sums[:70] = rng.standard_normal((70, 208))
    regression.included[:70] = np.arange(70) % 3 > 0
    regression.weight[:] = rng.random(208)
    regression.linear[:] = rng.standard_normal(208)
    numba.njit(fill_normal_equations)(regression)
    design = regression.sums[[140, 141, *np.flatnonzero(regression.included)]]
    gram = np.triu(regression.gram[:48, :48])
    assert_allclose(gram, np.triu(design * regression.weight @ design.T), atol=1e-10)
    assert_allclose(regression.right[:48], design @ regression.linear)
