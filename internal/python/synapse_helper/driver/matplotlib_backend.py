"""A matplotlib backend that shows figures in the notebook."""

import matplotlib.pyplot as pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg

from .display import display

FigureCanvas = FigureCanvasAgg


def show(*_: object, **__: object) -> None:
    for number in pyplot.get_fignums():
        display(pyplot.figure(number))
