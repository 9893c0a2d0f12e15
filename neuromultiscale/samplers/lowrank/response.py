"""A tensor on a vector: each predictor's map is a PARAFAC sum under the stick-breaking prior."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.runner import Draws, stack
from neuromultiscale.samplers.lowrank.estimates import Noise, draw_amounts, own_error
from neuromultiscale.samplers.lowrank.series import Series, Solved, draw_errors
from neuromultiscale.samplers.lowrank.shrinkage import RankPrior, amplitude, stick_prior
from neuromultiscale.samplers.lowrank.volume import Volume, first_volume, sweep_volume
from neuromultiscale.samplers.lowrank.windows import workspace

DRAWS_A_RUN = 4
_SWEEPS_A_TURN = 25  # Of one predictor's map, before the others and the noise get their turn.


@dataclass
class State:
    volumes: list[Volume]
    solved: Solved
    variance: float


@dataclass(frozen=True)
class ResponseSampler:
    """Makes independent runs, since a chain seldom leaves one way of dividing a map into ranks.

    A run's draws are evenly spaced from its middle to its end.
    """

    shape: tuple[int, ...]  # Of three axes.
    estimates: np.ndarray  # (predictors, entries), by ordinary least squares.
    statistics: np.ndarray
    series: Series
    noise: Noise
    inflation: float
    first_phi: float
    boxes: list[np.ndarray]  # For each predictor, where ranks might well start.
    rank: int = 1
    n_moves: int = 1  # Sweeps in a run.
    batch = DRAWS_A_RUN

    @property
    def n_axes(self) -> int:
        return sum(size > 1 for size in self.shape)

    @property
    def prior(self) -> RankPrior:
        return stick_prior(
            self.rank, max(self.n_axes - 1, 1), self.rank ** (1 / self.n_axes - 1), 0
        )

    def init(self, rng: Generator) -> None:
        return None

    def start(self, rng: Generator) -> State:
        volumes = [first_volume(self.rank, self.shape, boxes, rng) for boxes in self.boxes]
        return State(volumes, self.series.solve(self.first_phi), 1.0)

    def _margins(self, volume: Volume) -> list[np.ndarray]:
        """(rank, size) for each axis. The first carries the amplitudes."""
        first, *others = (volume.values[:, axis, :size] for axis, size in enumerate(self.shape))
        sizes = [amplitude(value, self.n_axes / 2) for value in volume.scales.log_variance]
        return [first * np.array(sizes)[:, None], *others]

    def _map(self, volume: Volume) -> np.ndarray:
        first, second, third = (own.astype(np.float32) for own in self._margins(volume))
        return ((first[:, :, None] * second[:, None]).reshape(self.rank, -1).T @ third).ravel()

    def turn(self, state: State, n_sweeps: int, rng: Generator) -> np.ndarray:
        """Update everything, and return the errors as z scores."""
        noise, work, prior = self.noise, workspace(max(self.shape)), self.prior
        precision = state.solved.precision / (state.variance * self.inflation)
        shifts = state.solved.shift.astype(np.float32) @ self.statistics
        errors = self.estimates + shifts - np.array([self._map(own) for own in state.volumes])
        errors -= draw_amounts(noise, errors, precision, rng) @ noise.patterns
        for predictor, volume in enumerate(state.volumes):
            before = own_error(errors, precision, predictor)
            after, weight = before.reshape(self.shape).copy(), noise.weight.reshape(self.shape)
            own = precision[predictor, predictor]
            sweep_volume(volume, prior, after, weight, own, n_sweeps, work, rng)
            errors[predictor] += after.ravel() - before
        ordinary, n_entries = errors - shifts, int(np.count_nonzero(noise.weight))
        weighted = ordinary * noise.weight
        sums = weighted @ ordinary.T, weighted @ self.statistics.T
        state.solved, state.variance = draw_errors(
            self.series, state.solved, *sums, n_entries, self.inflation, rng
        )
        return errors * np.sqrt(noise.weight * precision.diagonal()[:, None], dtype=np.float32)

    def record(self, state: State) -> Draws:
        return {
            "margins": np.array([np.hstack(self._margins(own)) for own in state.volumes], "f4"),
            "ar": np.array(state.solved.phi),
            "variance": np.array(state.variance),
        }

    def run(self, rng: Generator) -> Iterator[tuple[Draws, np.ndarray]]:
        """Each draw, with its errors."""
        n_stages = 2 * (DRAWS_A_RUN - 1)
        n_turns = math.ceil(self.n_moves / n_stages / _SWEEPS_A_TURN)
        state, n_sweeps = self.start(rng), math.ceil(self.n_moves / n_stages / n_turns)
        for number in range(1, n_stages * n_turns + 1):
            errors = self.turn(state, n_sweeps, rng)
            if number % n_turns == 0 and 2 * number >= n_stages * n_turns:
                yield self.record(state), errors

    def step(self, _: None, n_draws: int, rng: Generator) -> Draws:
        return stack([draw for draw, _ in self.run(rng)][-n_draws:])
