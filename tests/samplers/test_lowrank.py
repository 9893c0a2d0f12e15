"""Each low-rank sampler keeps the joint distribution of parameters and data, unless broken."""

from collections import defaultdict
from functools import cache, reduce
from itertools import combinations
from types import SimpleNamespace

import geweke
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats
from scipy.spatial.distance import squareform
from scipy.special import expit

from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LOGIT, Outcome
from neuromultiscale.samplers.lowrank import (
    box_shapes,
    network,
    overrelaxation,
    predictor,
    response,
    shrinkage,
)
from neuromultiscale.samplers.lowrank.boxes import box_design, move_boxes
from neuromultiscale.samplers.lowrank.double_pareto import draw_entry_variance
from neuromultiscale.samplers.lowrank.estimates import Noise
from neuromultiscale.samplers.lowrank.nodes import Nodes
from neuromultiscale.samplers.lowrank.ridge import Nuisance, Ridge, working_data
from neuromultiscale.samplers.lowrank.series import reduce_series
from neuromultiscale.samplers.lowrank.shrinkage import Scales
from neuromultiscale.samplers.lowrank.volume import Volume

RANK = 3
LIMIT = 4.0  # No z score of a right sampler reaches the limit.


def scales(log_variances):
    return Scales(log_variances, np.arange(RANK), np.zeros(RANK))


def tensor_of(margins, sizes):
    parts = (reduce(np.multiply.outer, [margin[r] for margin in margins]) for r in range(RANK))
    return sum(size * part for size, part in zip(sizes, parts, strict=True))


def ar_covariance(size, rho):
    return linalg.toeplitz(rho ** np.arange(size)) / (1 - rho**2)


@cache
def every_box(shape):
    """List the boxes' edges, entries and prior probabilities. The first is the absent one."""

    def margins(size):
        windows = list(combinations(range(size + 1), 2))
        for start, end in windows:
            twins = [other for other in windows if other[1] - other[0] == end - start]
            cores = list(combinations(range(start, end + 1), 2))
            chance = np.log(1 + 1 / (end - start)) / len(twins)
            for share, seconds in ((0.5, [(0, 0)]), (0.25, cores), (0.25, twins)):
                for second in seconds:
                    yield (start, end, *second), chance * share / len(seconds)

    by_axis = [[np.array(field) for field in zip(*margins(size), strict=True)] for size in shape]
    choices = np.indices([len(chances) for _, chances in by_axis]).reshape(len(shape), -1)
    edges = np.stack([by_axis[axis][0][rows] for axis, rows in enumerate(choices)], axis=1)
    chances = np.prod([by_axis[axis][1][rows] for axis, rows in enumerate(choices)], axis=0)
    sides = edges[..., 1] - edges[..., 0]
    chances *= stats.norm.pdf(sides - 1, scale=np.array(shape) / 4).prod(axis=1)
    chances *= stats.norm.pdf(np.log(sides), np.log(sides).mean(axis=1)[:, None], 0.5).prod(axis=1)
    edges = np.concatenate([0 * edges[:1], edges])
    return edges, box_entries(edges, shape), np.append(0.5, 0.5 * chances / chances.sum())


def box_entries(boxes, shape):
    places = np.indices(shape).reshape(len(shape), 1, -1)
    inside = (boxes[..., ::2, None] <= places) & (places < boxes[..., 1::2, None])
    return inside.sum(axis=2).prod(axis=1)


def height_sds(entries, X):
    return (((entries @ X.reshape(len(X), -1).T) ** 2).mean(axis=1) + (X**2).mean()) ** -0.5


def predictor_test(family, shape, n_subjects, n_chains):
    rng = np.random.default_rng(1)
    n_axes = len(shape)
    X = (0.2 * rng.standard_normal((n_subjects, *shape))).astype("f4")
    tensor = np.moveaxis(X, 0, -1).copy()
    design = box_design(tensor)
    fixed = np.ones((1, n_subjects))
    edges, entries, chances = every_box(shape)

    def draw_prior(rng):
        rhos = rng.random(n_axes)
        rate = 3 ** (0.5 / n_axes)
        margins = [
            np.array([geweke.double_pareto(size, rate, rng) for _ in range(RANK)])
            @ np.linalg.cholesky(ar_covariance(size, rho)).T
            for size, rho in zip(shape, rhos, strict=True)
        ]
        variance = rng.standard_cauchy() ** 2 if family == GAUSSIAN else 1.0
        rank_scales = scales(geweke.dirichlet_log_variances(RANK, n_axes, rng))
        fits = Nuisance(rng.standard_normal(1), variance), Nuisance(np.zeros(1), 1.0)
        boxes = rng.choice(len(edges), 2, p=chances)
        heights = rng.normal(0, height_sds(entries[boxes], X))
        return predictor.PredictorState(margins, rhos, rank_scales, edges[boxes], heights, *fits)

    def coef(state):
        free = tensor_of(state.margins, geweke.amplitudes(state.scales.log_variance, n_axes / 2))
        return free + (state.heights @ box_entries(state.boxes, shape)).reshape(shape)

    def step(state, rng):
        mean = np.tensordot(X, coef(state), n_axes) + state.fit.fixed
        y = rng.normal(mean, np.sqrt(state.fit.variance))
        y = y if family == GAUSSIAN else 1.0 * (rng.random(n_subjects) < expit(mean))
        sampler = predictor.PredictorSampler(
            Outcome(family, y, n_subjects), tensor, fixed, RANK, True, 1, design
        )
        sampler.step(state, 1, rng)

    def statistics(state):
        B = coef(state)
        logs = state.scales.log_variance
        first = state.margins[0]
        of_margins = (
            abs(first).sum(),
            first[0, 0],
            first[0, 0] * first[0, 1],
            state.margins[-1][1, 1],
        )
        of_boxes = *state.boxes.sum(axis=(0, 1)), *state.heights
        of_fit = state.fit.variance, *state.fit.fixed, *state.correlations, *of_boxes
        return [B.flat[0], B.flat[-1], (B**2).sum(), logs.max(), logs.min(), *of_margins, *of_fit]

    return geweke.z_scores(draw_prior, step, statistics, n_chains, 6)


def window_margin(size, longest, rng):
    """Draw the fields of a `Volume` for one rank and axis."""
    lengths = np.arange(1, size + 1)
    length = rng.choice(lengths, p=1 / lengths / (1 / lengths).sum())
    start = rng.integers(size - length + 1)
    is_arched = rng.integers(2)
    level = rng.normal()
    departures = geweke.double_pareto(longest, 0.5, rng)
    values = np.zeros(longest)
    along = (np.arange(length) + 0.5) / length
    inside = slice(start, start + length)
    values[inside] = level * (5 * along * (1 - along) if is_arched else 1) + departures[inside]
    return (
        [start, start + length, is_arched],
        [level],
        departures,
        values if size > 1 else values**0,
    )


def response_test(shape, n_chains):
    rng = np.random.default_rng(1)
    n_scans = 5
    size = int(np.prod(shape))
    n_axes = sum(side > 1 for side in shape)
    task = 0.2 * rng.standard_normal((n_scans, 1))
    design = np.c_[task, task + 0.2 * rng.standard_normal((n_scans, 1)), np.ones(n_scans)]
    weight = rng.uniform(0.3, 2, size).astype("f4")
    pattern = rng.standard_normal((1, size)).astype("f4")
    noise = Noise(weight, pattern / np.sqrt(pattern**2 @ weight), np.array([[3.0], [6.0]]))

    def draw_volume(rng):
        margins = [window_margin(side, max(shape), rng) for _ in range(RANK) for side in shape]
        fields = (np.reshape(field, (RANK, 3, -1)) for field in zip(*margins, strict=True))
        total = rng.gamma(n_axes - 1, RANK ** (1 - 1 / n_axes))
        return Volume(*fields, scales(np.log(total) + geweke.stick_log_shares(RANK, rng)))

    def draw_prior(rng):
        solved = SimpleNamespace(phi=rng.uniform(-1, 1))
        return response.ResponseChain(
            [draw_volume(rng), draw_volume(rng)], solved, 1 / rng.gamma(2)
        )

    def coef(volume):
        margins = [volume.values[:, axis, :side] for axis, side in enumerate(shape)]
        return tensor_of(margins, geweke.amplitudes(volume.scales.log_variance, n_axes / 2)).ravel()

    def step(state, rng):
        phi = state.solved.phi
        shared = rng.normal(0, noise.pattern_sd) @ noise.patterns
        factor = np.linalg.cholesky(state.variance * ar_covariance(n_scans, phi))
        Y = design[:, :2] @ (np.array(list(map(coef, state.volumes))) + shared)
        Y += 7 + factor @ rng.standard_normal(Y.shape) / np.sqrt(weight)
        fit = np.linalg.lstsq(design, Y)[0]
        series, sums = reduce_series(design, 2, (Y - design @ fit).astype("f4"), weight)
        sampler = response.ResponseSampler(
            shape, fit[:2].astype("f4"), sums, series, noise, 1.0, phi, [], RANK
        )
        state.solved = series.solve(phi)
        sampler.turn(state, 2, rng)

    def statistics(state):
        first, second = map(coef, state.volumes)
        volume = state.volumes[0]
        logs = volume.scales.log_variance
        start, end, is_arched = volume.windows[:, 2].T
        of_maps = first[0], second[-1], first @ first, second @ second, first @ second
        of_margins = (
            start.sum(),
            (end - start).sum(),
            is_arched.sum(),
            (volume.levels[:, 2] ** 2).sum(),
        )
        of_ranks = logs.max(), logs.min(), logs[volume.scales.order[0]]
        departure = abs(volume.departures[range(RANK), 2, start]).sum()
        return [*of_maps, *of_margins, *of_ranks, departure, state.solved.phi, state.variance]

    return geweke.z_scores(draw_prior, step, statistics, n_chains, 6)


def network_test(n_chains):
    rng = np.random.default_rng(1)
    n_nodes = 5
    n_edges = 10
    weight = rng.uniform(0.3, 2, n_edges)
    pattern = rng.standard_normal((1, n_edges))
    noise = Noise(weight, pattern / np.sqrt(pattern**2 @ weight), np.array([[1.0], [2.0]]))
    precision = np.array([[2.0, 1.0], [1.0, 1.0]])

    def draw_nodes(rng):
        included = rng.random(n_nodes) < rng.beta(0.5, 1)
        logs = geweke.stick_log_shares(RANK, rng) - np.log(rng.gamma(2))
        precisions = rng.chisquare(2, n_nodes) / 2
        loadings = rng.standard_normal((RANK, n_nodes)) * included / np.sqrt(precisions)
        return Nodes(loadings, precisions, included, rng.choice([-1.0, 1.0], RANK), scales(logs))

    def coef(nodes):
        sizes = nodes.signs * geweke.amplitudes(nodes.scales.log_variance, 1)
        return squareform(tensor_of([nodes.loadings] * 2, sizes), checks=False)

    def step(state, rng):
        errors = rng.multivariate_normal([0, 0], np.linalg.inv(precision), n_edges).T / weight**0.5
        shared = rng.normal(0, noise.pattern_sd) @ noise.patterns
        estimates = np.array(list(map(coef, state))) + shared + errors
        network.NetworkSampler(estimates, precision, noise, RANK, 2).step(state, 1, rng)

    def statistics(state):
        first, second = np.arcsinh([coef(nodes) for nodes in state])  # They have no variance.
        nodes = state[0]
        logs = nodes.scales.log_variance
        count = nodes.included.sum()
        spread = (nodes.precisions * nodes.loadings**2).sum() / max(count, 1)
        of_nodes = count, state[1].included.sum(), spread, np.log(nodes.precisions).mean()
        of_ranks = logs.max(), logs.min(), logs[nodes.scales.order[0]], nodes.signs.sum()
        return [first[0], first @ first, second @ second, first @ second, *of_nodes, *of_ranks]

    def draw_prior(rng):
        return [draw_nodes(rng), draw_nodes(rng)]

    return geweke.z_scores(draw_prior, step, statistics, n_chains, 8)


@pytest.mark.parametrize(
    ("family", "shape", "n_subjects"), [(GAUSSIAN, (2, 3), 8), (LOGIT, (2, 2, 2), 5)]
)
def test_parafac_passes_geweke(family, shape, n_subjects, monkeypatch):
    monkeypatch.setattr(overrelaxation, "_TRAVEL", 1.0)  # Ordinary noise is then overrelaxed too.
    monkeypatch.setattr(overrelaxation, "_MOST_SWEEPS", 2)
    assert abs(predictor_test(family, shape, n_subjects, 400)).max() < LIMIT


def test_parafac_with_wrong_local_variances_fails_geweke(monkeypatch):
    right = predictor._draw_local_sds
    monkeypatch.setattr(predictor, "_draw_local_sds", lambda *given: 1.15 * right(*given))
    assert abs(predictor_test(GAUSSIAN, (2, 3), 8, 400)).max() > LIMIT


@pytest.mark.parametrize("shape", [(9, 12), (7, 6, 8)])
def test_overrelaxation_keeps_the_density_and_redraws_what_it_integrated_out(shape):
    """Two ranks lead. The third's first margin and the fixed terms join the noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((21, *shape)).astype("f4")
    root = rng.uniform(0.5, 1.5, 21)
    fixed = rng.standard_normal((2, 21))
    rhos = rng.uniform(0.2, 0.8, len(shape))
    sizes = np.array([0.01, 0.0003, 0.02])
    sds = [rng.uniform(0.5, 1, (RANK, size)) for size in shape]
    factors = [np.linalg.cholesky(ar_covariance(*axis)) for axis in zip(shape, rhos, strict=True)]
    margins = [rng.normal(0, sd) @ factor.T for sd, factor in zip(sds, factors, strict=True)]
    fit = Nuisance(np.zeros(2), 0.004**2)
    y = np.tensordot(X, tensor_of(margins, sizes), len(shape)) + rng.normal(0, 0.004 / root)
    others = reduce(np.multiply.outer, [margin[1] for margin in margins[1:]])
    lesser = sizes[1] * np.tensordot(X, others, others.ndim) @ factors[0] * sds[0][1]
    integrated = root[:, None] * np.hstack([fixed.T, lesser])
    covariance = integrated @ integrated.T + fit.variance * np.eye(21)

    def units(axis):
        return np.linalg.solve(factors[axis], margins[axis].T).T / sds[axis]

    def residuals():
        return root * (y - np.tensordot(X, tensor_of(margins, sizes * [1, 0, 1]), len(shape)))

    def energy():
        prior = sum((units(axis)[[0, 2]] ** 2).sum() for axis in range(len(shape)))
        return prior + residuals() @ np.linalg.solve(covariance, residuals())

    tensor = np.moveaxis(X, 0, -1).copy()
    ranks = overrelaxation.Ranks(margins, sds, sizes, rhos)
    precision = integrated.T @ integrated / fit.variance + np.eye(integrated.shape[1])
    scores = []
    for _ in range(40):
        before = energy()
        start = [margin[0].copy() for margin in margins]
        overrelaxation.overrelax(tensor, ranks, fixed, fit, y, root, rng)
        assert_allclose(energy(), before, rtol=1e-4)
        assert all((old != new[0]).all() for old, new in zip(start, margins, strict=True))
        mean = np.linalg.solve(precision, integrated.T @ residuals() / fit.variance)
        scores.extend((np.append(fit.fixed, units(0)[1]) - mean) @ np.linalg.cholesky(precision))
    assert stats.kstest(scores, "norm").pvalue > 0.001


@pytest.mark.parametrize("n_columns", [18, 70])
def test_a_box_has_its_exact_posterior_beside_a_ridge_regression(n_columns):
    rng = np.random.default_rng(0)
    shape = (5, 4)
    X = rng.standard_normal((21, *shape)).astype("f4")
    root = rng.uniform(0.5, 1.5, 21)
    y = root * (0.5 * X[:, 1:4, 1:3].sum(axis=(1, 2)) + rng.standard_normal(21))
    fixed = rng.standard_normal((2, 21))
    columns = rng.standard_normal((n_columns, 21))
    covariance = fixed.T @ fixed + 0.2**2 * columns.T @ columns + 0.8 * np.eye(21)
    solution = Ridge.of(fixed, columns, y).given(0.2, 0.8)
    expected = stats.multivariate_normal(cov=covariance).logpdf(y) + 21 / 2 * np.log(2 * np.pi)
    assert_allclose(solution.log_evidence, expected)

    edges, entries, chances = every_box(shape)
    sums = height_sds(entries, X)[:, None] * (entries @ X.reshape(21, -1).T) * root
    solved = np.linalg.solve(covariance, sums.T).T
    pivots = 1 + (solved * sums).sum(axis=1)
    posterior = chances * np.exp(0.5 * (solved @ y) ** 2 / pivots) / np.sqrt(pivots)

    def statistics(boxes):
        sides = (boxes[..., 1::2] - boxes[..., ::2]).reshape(len(boxes), -1)
        return np.hstack([box_entries(boxes, shape), sides, sides > 0])

    design = box_design(np.moveaxis(X, 0, -1).copy())
    precision = solution.precision()
    drawn = edges[rng.choice(len(edges), 10_000, p=posterior / posterior.sum())]
    for box in drawn:
        move_boxes(design, box[None], precision, y, root, rng)
    errors = statistics(drawn) - np.average(statistics(edges), axis=0, weights=posterior)
    assert abs(errors.mean(axis=0) / stats.sem(errors)).max() < LIMIT


def test_a_nudged_box_reports_the_ratio_of_the_priors():
    rng = np.random.default_rng(0)
    shape = (5, 4)
    edges, _, chances = every_box(shape)
    prior = defaultdict(float)  # A second window that equals the first is both a core and a twin.
    for box, chance in zip(edges, chances, strict=True):
        prior[box.tobytes()] += chance
    for box in rng.choice(edges[1:], 500):
        proposed = box.copy()
        log_ratio = box_shapes._nudge(box, proposed, np.array(shape), rng)
        keeps_its_windows = (proposed[:, 3] != 0) == (box[:, 3] != 0)
        expected = keeps_its_windows.all() * prior[proposed.tobytes()] / prior[box.tobytes()]
        assert_allclose(np.exp(log_ratio), expected)


def test_the_noise_variance_keeps_its_truncated_posterior():
    rng = np.random.default_rng(0)
    y = np.array([0.5, -0.3, 0.4])
    sds = abs(rng.standard_cauchy(10_000))
    likelihood = stats.norm.pdf(y[:, None], scale=sds).prod(axis=0) * (sds > 0.5)
    before = sds[rng.random(sds.size) < likelihood / likelihood.max()] ** 2
    after = [working_data(Outcome(GAUSSIAN, y, 3), 0 * y, old, 0.25, rng)[0] for old in before]
    assert (after != before).mean() > 0.5
    assert stats.ks_2samp(before, after).pvalue > 0.001


def test_redrawn_variances_keep_their_posterior():
    rng = np.random.default_rng(0)
    gram = 0.5 + np.eye(RANK)
    linear = np.array([1.5, 0.0, -1.0])
    logs = np.array([geweke.dirichlet_log_variances(RANK, 2, rng) for _ in range(10_000)])
    sizes = geweke.amplitudes(logs, 1)
    likelihood = np.exp(sizes @ linear - 0.5 * (sizes @ gram * sizes).sum(axis=1))
    before = logs[rng.random(len(logs)) < likelihood / likelihood.max()]
    after = before.copy()
    prior = shrinkage.dirichlet_prior(RANK, 2, may_vanish=False)
    for values in after:
        shrinkage.redraw_dirichlet(prior, scales(values), gram, linear, rng)
    assert (after != before).mean() > 0.5
    assert stats.wilcoxon(np.sort(after), np.sort(before)).pvalue.min() > 0.001


@pytest.mark.parametrize("shape", [(1, 2, 4), (2, 2, 3)])
def test_tensor_response_passes_geweke(shape):
    assert abs(response_test(shape, 300)).max() < LIMIT


def test_tensor_response_that_ignores_the_other_predictor_fails_geweke(monkeypatch):
    monkeypatch.setattr(response, "conditional_error", lambda errors, _, row: errors[row].copy())
    assert abs(response_test((1, 2, 4), 300)).max() > LIMIT


def test_network_passes_geweke():
    assert abs(network_test(500)).max() < LIMIT


def test_network_that_counts_each_edge_twice_fails_geweke(monkeypatch):
    right = network.sweep_nodes

    def twice(nodes, prior, target, weight, rng):
        right(nodes, prior, target, 2 * weight, rng)

    monkeypatch.setattr(network, "sweep_nodes", twice)
    assert abs(network_test(500)).max() > LIMIT


@pytest.mark.parametrize(("entry", "rate"), [(1.0, 2.0), (1e-6, 0.5), (50.0, 10.0)])
def test_an_entrys_variance_is_a_reciprocal_inverse_gaussian(entry, rate):
    rng = np.random.default_rng(0)
    draws = np.array([draw_entry_variance(entry, rate, rng) for _ in range(20_000)])
    chances = stats.invgauss(1 / (rate * entry), scale=rate**2).cdf(1 / draws)
    assert stats.kstest(chances, "uniform").pvalue > 0.001
    assert_allclose([(chances < 0.005).sum(), (chances > 0.995).sum()], 100, rtol=0.35)


def test_sufficient_statistics_give_generalised_least_squares():
    rng = np.random.default_rng(0)
    phi = 0.6
    design = rng.standard_normal((12, 4))
    Y = rng.standard_normal((12, 5))
    weight = rng.random(5)
    ordinary = np.linalg.lstsq(design, Y)[0]
    series, statistics = reduce_series(design, 2, Y - design @ ordinary, weight)
    whiten = np.linalg.inv(np.linalg.cholesky(ar_covariance(12, phi)))
    expected, squares, *_ = np.linalg.lstsq(whiten @ design, whiten @ Y)
    solved = series.solve(phi)
    assert_allclose(ordinary[:2] + solved.shift @ statistics, expected[:2])
    assert_allclose(solved.squares, squares @ weight)
    covariance = np.linalg.inv((whiten @ design).T @ whiten @ design)[:2, :2]
    assert_allclose(np.linalg.inv(solved.precision), covariance)
