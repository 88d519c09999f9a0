"""Plots, as SVG. Matplotlib's figures are used directly, so no display is needed."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dfutag.training.scores import ActScores, Calibration

_MOST_ACTS = 15
# Acts are users' text, so "$" must not start mathematics; the salt makes the same plot the same file.
_STYLE = {"text.parse_math": False, "svg.hashsalt": "dfutag", "axes.spines.top": False, "axes.spines.right": False}

styled = rc_context(_STYLE)  # type: ignore[arg-type]


def new_axes(width: float = 5.4, height: float = 4.4) -> Axes:
    return Figure((width, height), layout="constrained").subplots()


def as_svg(axes: Axes) -> bytes:
    assert isinstance(axes.figure, Figure)
    svg = io.BytesIO()
    axes.figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


@styled
def confusion_plot(scores: ActScores) -> bytes:
    """The commonest acts, shaded by the share of each true act."""
    names, counts = list(scores.acts)[:_MOST_ACTS], np.array(scores.confusion)
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1))[:_MOST_ACTS, :_MOST_ACTS]
    axes = new_axes(6.2, 5.2)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set(xlabel="predicted", ylabel="true")
    for row, column in zip(*shares.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=7)
    return as_svg(axes)


@styled
def calibration_plot(calibration: Calibration) -> bytes:
    confidences, accuracies, units = np.array([(b.confidence, b.accuracy, b.units) for b in calibration.bins]).T
    axes = new_axes(5.2, 5.2)
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
    axes.plot(confidences, accuracies)
    axes.scatter(confidences, accuracies, s=12 + 500 * units / units.sum(), clip_on=False)
    axes.set(xlabel="confidence (the area of a dot is its share of units)", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1))
    return as_svg(axes)


@styled
def line_plot(xs: Sequence[int], lines: Mapping[str, Sequence[float]], x_label: str, y_label: str) -> bytes:
    axes = new_axes(6, 3.6)
    for label, ys in lines.items():
        axes.plot(xs, ys, marker="o", markersize=4, label=label)
    axes.set(xlabel=x_label, ylabel=y_label, xticks=xs[::2], ylim=(0, None))
    axes.legend(frameon=False)
    return as_svg(axes)
