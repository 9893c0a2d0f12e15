"""A generator for kernels whose uniform draws are compiled inline.

numba reaches numpy's generator through a pointer, which can cost more than the step that needs
the draw. A `Stream` has the same methods, so a kernel takes either.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import method_of


class Stream(NamedTuple):
    """A random generator whose uniform draws cost no call.

    Attributes
    ----------
    words
        These four words are the state of an SFC64 generator (Doty-Humphrey), as numpy keeps it.
    source
        It makes the draws that are not uniform.
    """

    words: np.ndarray
    source: Generator


@method_of(Stream)
def seed(stream: Any) -> None:
    """Set the state from the source generator, and discard the first draws."""
    for index in range(3):
        stream.words[index] = stream.source.random() * 2.0**53
    stream.words[3] = 1
    for _ in range(12):
        stream.random()


@method_of(Stream)
def random(stream: Stream) -> float:
    """Draw a uniform variate on [0, 1)."""
    words = stream.words
    first, second, third, counter = words
    drawn = first + second + counter
    words[0] = second ^ (second >> np.uint64(11))
    words[1] = third + (third << np.uint64(3))
    words[2] = ((third << np.uint64(24)) | (third >> np.uint64(40))) + drawn
    words[3] = counter + np.uint64(1)
    return np.int64(drawn >> np.uint64(11)) * 2.0**-53


@method_of(Stream)
def standard_normal(stream: Stream) -> float:
    """Draw a standard normal variate from the source generator."""
    return stream.source.standard_normal()


@method_of(Stream)
def standard_exponential(stream: Stream) -> float:
    """Draw a standard exponential variate from the source generator."""
    return stream.source.standard_exponential()


@method_of(Stream)
def standard_gamma(stream: Stream, shape: float) -> float:
    """Draw a gamma variate of unit scale from the source generator."""
    return stream.source.standard_gamma(shape)
