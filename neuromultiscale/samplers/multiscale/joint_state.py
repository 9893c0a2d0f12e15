"""What the joint sampler holds: its model, a chain's state, and workspace."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.intercepts import Intercepts, start_intercepts
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome
from neuromultiscale.samplers.multiscale import focal
from neuromultiscale.samplers.multiscale.focal import Conditionals, FocalEffects, FocalPrior
from neuromultiscale.samplers.multiscale.latents import ERRORS, ErrorMixture, Latents
from neuromultiscale.samplers.multiscale.rows import RoundedBasis, round_rows
from neuromultiscale.samplers.multiscale.spectrum import Spectrum
from neuromultiscale.samplers.numerics.vectors import padded_zeros


class JointModel(NamedTuple):
    """A Gaussian outcome enters only through its sufficient statistics.

    Attributes
    ----------
    rows
        They take the place of the spectrum's basis. A Gaussian outcome has none.
    twin
        It gives the candidate that mirrors each one in the other hemisphere, or else that one.
    projection, remainder
        They are the outcome along each direction, and its sum of squares outside them.
    """

    outcome: Outcome
    errors: ErrorMixture
    spectrum: Spectrum
    rows: RoundedBasis
    prior: FocalPrior
    twin: np.ndarray
    projection: np.ndarray
    remainder: float


class JointState(NamedTuple):
    """The state of one chain.

    Attributes
    ----------
    coef
        It has the coefficient of each focal effect.
    point
        Its one entry is the background's grid point.
    fitted, background
        They are the predictor along each direction, with and without the focal effects.
    error_variance
        For classes, it says which normal each subject's error comes from.
    """

    effects: FocalEffects
    coef: np.ndarray
    point: np.ndarray
    fitted: np.ndarray
    background: np.ndarray
    error_variance: np.ndarray
    intercepts: Intercepts


class JointWorkspace(NamedTuple):
    """Kernels allocate nothing, so they work in these.

    Attributes
    ----------
    projection, shrunk
        They are the working outcome along each direction, and that times its precision.
    deviation
        It says by how many SDs the background is to lie from its conditional mean.
    scores
        It is (grid, candidates): the inner products with a Gaussian outcome, which never change.
    grid_weight, grid_squares
        They are each grid point's weight, and the sum of squares that it leaves.
    """

    given: Conditionals
    latents: Latents
    projection: np.ndarray
    shrunk: np.ndarray
    deviation: np.ndarray
    scores: np.ndarray
    grid_weight: np.ndarray
    grid_squares: np.ndarray


def build_model(
    outcome: Outcome, spectrum: Spectrum, prior: FocalPrior, twin: np.ndarray
) -> JointModel:
    projection = np.einsum("i,ij->j", outcome.values, spectrum.basis)
    remainder = max(outcome.values @ outcome.values - projection @ projection, 0.0)
    rows = round_rows(spectrum.basis[:0] if outcome.family == GAUSSIAN else spectrum.basis)
    spectrum = spectrum._replace(basis=spectrum.basis[:0].copy())
    return JointModel(
        outcome, ERRORS[outcome.family], spectrum, rows, prior, twin, projection, remainder
    )


def initial_state(model: JointModel, rng: Generator) -> JointState:
    """Start without focal effects, and from a background whose size differs between chains."""
    most = len(model.prior.growth)
    candidate, slab = np.zeros((2, most), int)
    coef, mean, sd = np.zeros((3, most))
    effects = FocalEffects(np.zeros(1, int), candidate, slab, mean, sd)
    point = rng.integers(len(model.spectrum.shrinkage), size=1)
    share = 1 - model.spectrum.shrinkage[point[0]]
    fitted = (4 * rng.random() * share * model.projection).astype(np.float32)
    error_variance = np.full(len(model.rows.scale), model.errors.variances[0])
    intercepts = start_intercepts(model.outcome.intercepts.group)
    return JointState(effects, coef, point, fitted, fitted.copy(), error_variance, intercepts)


def empty_workspace(model: JointModel, state: JointState) -> JointWorkspace:
    projection, shrunk, deviation = padded_zeros(3, len(state.fitted))
    projection[:] = model.projection
    predictor, error, working = np.zeros((3, len(state.error_variance)))
    latents = Latents(predictor, error, state.error_variance, working)
    scores = model.spectrum.shrinkage * projection @ model.spectrum.candidates.T
    by_point = np.zeros(len(scores)), np.zeros(len(scores))
    given = focal.empty_conditionals(model.prior)
    return JointWorkspace(given, latents, projection, shrunk, deviation, scores, *by_point)
