"""Drawing curves with Matplotlib, without a display: a panel for each environment and key, over one legend."""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from a3c.errors import UsageError, require
from a3c.results.curves import EVAL, Curve, common_part
from a3c.runs.atomic import replacing
from a3c.runs.outputs import check_outputs

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
BANDS = {"range": "lowest to highest", "interval": "95% interval of the mean"}
# Okabe and Ito's colours, which colour-blind readers can tell apart. The dashes do the same in a grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
Y_LABELS = {"train": "training return", "eval": "evaluation return", "kl": "KL divergence", "lr": "learning rate"}
LOGARITHMIC = ("kl", "gradient_norm", "value_loss")
MIN_DECADES = 2
MAX_DECADES = 6
# Sizes are in inches and points. Two panels fill the width of a page, and then need no scaling.
PANEL = (3.4, 2.5)
SINGLE_PANEL = (5.5, 3.4)
LEGEND_LINE = 0.19
LEGEND_CHARACTER = 0.072
STYLE = {"font.size": 9, "axes.titlesize": 10, "pdf.fonttype": 42}  # publishers refuse the default Type 3 fonts
DPI = 150


class Panel(NamedTuple):
    title: str
    key: str
    seeds: dict[str, list[Curve]]  # by method


def check(path: Path) -> None:
    """Refuse what `draw` could not do, before any log is read."""
    if path.suffix.lower().lstrip(".") not in FORMATS:
        raise UsageError(f"The output is {path}, but it must end in one of .{', .'.join(FORMATS)}.")
    require("matplotlib", "plot")
    check_outputs(path)


def _band(y: np.ndarray, band: str) -> tuple[np.ndarray, np.ndarray]:
    if band == "range":
        return y.min(0), y.max(0)
    from a3c.results.statistics import margin_of_error  # SciPy takes a second to load

    margin = margin_of_error(y)
    return y.mean(0) - margin, y.mean(0) + margin


def _draw_seeds(axes: Any, seeds: Sequence[Curve], unit: float, band: str, style: Mapping[str, str]) -> None:
    """The mean and its band where all seeds have data, and each seed alone where they do not."""
    x, y = common_part(seeds)
    axes.plot(x / unit, y.mean(0), marker="o" if len(x) < 5 else None, markersize=3, **style)
    if len(seeds) == 1:
        return
    if len(x) == 1:
        axes.vlines(x / unit, *_band(y, band), color=style["color"], alpha=0.3, linewidth=4)
    else:
        axes.fill_between(x / unit, *_band(y, band), color=style["color"], alpha=0.2, linewidth=0)
    for curve in seeds:
        marker = "." if len(curve.x) == 1 else None
        for alone in (curve.x <= x[0], curve.x >= x[-1]) if len(x) else (curve.x >= 0,):
            axes.plot(curve.x[alone] / unit, curve.y[alone], color=style["color"], lw=0.6, alpha=0.6, marker=marker)


def _y_label(key: str) -> str:
    if key.startswith(EVAL):
        return f"{_y_label(key.removeprefix(EVAL))} in evaluations"
    return Y_LABELS.get(key) or key.removeprefix("info.").replace("_", " ")


def _spread_out(axes: Any, y: np.ndarray) -> None:
    """Make the axis logarithmic if the values span decades. Its foot stays linear, so that a zero is still drawn."""
    highest = y.max()
    lowest = y[y > 0].min(initial=highest)
    if y.min() >= 0 and highest > lowest * 10**MIN_DECADES:
        foot = 10 ** math.floor(math.log10(max(lowest, highest / 10**MAX_DECADES)))
        axes.set_yscale("symlog", linthresh=foot)
        axes.set_ylim(-foot / 3, highest * 2)


def _draw_panel(axes: Any, panel: Panel, styles: Mapping[str, Mapping[str, str]], by_time: bool, band: str) -> None:
    curves = [curve for seeds in panel.seeds.values() for curve in seeds]
    end = max((curve.x[-1] for curve in curves), default=0)
    unit, x_label = (3600, "hours") if end > 7200 else (60, "minutes") if end > 120 else (1, "seconds")
    for method, seeds in panel.seeds.items():
        _draw_seeds(axes, seeds, unit if by_time else 1, band, styles[method])
    if not curves:
        axes.text(0.5, 0.5, "not logged", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
    elif not by_time:
        ticker = require("matplotlib.ticker", "plot")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    if curves and panel.key in LOGARITHMIC:
        _spread_out(axes, np.concatenate([curve.y for curve in curves]))
    axes.set_title("\n".join(textwrap.fill(line, 38) for line in panel.title.splitlines()), parse_math=False)
    axes.set_ylabel(textwrap.fill(_y_label(panel.key), 30), parse_math=False)
    axes.set(xlabel=f"{x_label} of training" if by_time else "steps", xlim=(0, None))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _add_legend(figure: Any, names: Sequence[str], styles: Sequence[Mapping[str, str]], title: str | None) -> None:
    """Below the panels, which keep their size."""
    width, height = figure.get_size_inches()
    room = int(width / LEGEND_CHARACTER)
    names = [name if len(name) < room - 10 else textwrap.fill(name, room - 10) for name in names]
    columns = max(1, min(len(names), room // (max(map(len, names)) + 8)))
    rows = math.ceil(len(names) / columns)
    lines = rows + sum(name.count("\n") for name in names) + bool(title)
    figure.set_size_inches(width, height + LEGEND_LINE * (lines + 0.5))
    handles = [require("matplotlib.lines", "plot").Line2D([], [], **style) for style in styles]
    # Matplotlib hides a label that starts with _, and reads $ as maths. So the names go in afterwards.
    blanks = [""] * len(names)
    place = {"loc": "outside lower center", "ncols": math.ceil(len(names) / rows)}
    legend = figure.legend(handles, blanks, title=title, title_fontsize="small", frameon=False, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def make_figure(panels: Sequence[Panel], names: Mapping[str, str], by_time: bool, band: str) -> Any:
    """`names` has the legend's text for each method. Several keys of several environments get a column each."""
    keys = len({panel.key for panel in panels})
    columns = keys if 1 < keys < len(panels) else 2 if len(panels) == 4 else min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    width, height = SINGLE_PANEL if len(panels) == 1 else PANEL
    figure = require("matplotlib.figure", "plot").Figure((width * columns, height * rows), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)
    looks = zip(names, itertools.cycle(COLOURS), itertools.cycle(DASHES))
    styles = {method: {"color": colour, "linestyle": dashes} for method, colour, dashes in looks}
    for place, panel in enumerate(panels, 1):
        _draw_panel(figure.add_subplot(rows, columns, place), panel, styles, by_time, band)
    has_bands = any(len(seeds) > 1 for panel in panels for seeds in panel.seeds.values())
    title = f"Lines: mean over seeds. Bands: {BANDS[band]}." if has_bands else None
    _add_legend(figure, list(names.values()), list(styles.values()), title)
    return figure


def draw(panels: Sequence[Panel], names: Mapping[str, str], by_time: bool, band: str, path: Path) -> None:
    with require("matplotlib", "plot").rc_context(STYLE), replacing(path) as temporary:
        make_figure(panels, names, by_time, band).savefig(temporary, format=path.suffix.lower()[1:], dpi=DPI)
