"""Learning curves as a figure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import IO

from skills.report.curves import Band

# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")


def draw(bands: Mapping[str, Band], title: str, x_label: str, y_label: str, file: IO[bytes], kind: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42}):
        figure = Figure(figsize=(7.2, 4.2 + 0.1 * len(bands)), dpi=150, layout="constrained")
        axes, lines = figure.subplots(), []
        for index, band in enumerate(bands.values()):
            colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]
            lines += axes.plot(band.x, band.middle, dashes, color=colour, marker="o" * (len(band.x) <= 20), ms=3)
            axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, None))
        axes.set_title(title, loc="left")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        columns = max(1, min(3, 80 // (8 + max(map(len, bands)))))
        figure.legend(lines, bands, loc="outside lower center", ncols=columns, frameon=False)
        figure.savefig(file, format=kind)
