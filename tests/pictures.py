"""What a figure of the brain shows, read back from its artists."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text

from neuromultiscale.plotting.painting import BrainImage


def images(figure, kind=BrainImage):
    """The image of each view, line by line, and the cortex before the subcortex."""
    return [np.asarray(image.get_array()) for image in figure.findobj(kind)]


def insets(figure):
    """The colour bars, or the forest plot."""
    return [axes for axes in figure.findobj(Axes) if axes.axison]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def warmth(image):
    return image[..., 0].astype(int) - image[..., 2]
