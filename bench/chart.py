"""Results as a chart: the warm library above, whole processes below."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from make_workloads import MAIN
from results import GUNRAR, LIBARCHIVE, NVCOMP, SEVEN_ZIP, UNRAR, Results

GREEN, BLUE, ORANGE, PURPLE, GREY = "#1a7f37", "#4393e5", "#d98c1f", "#8c6bb1", "#8c959f"


@dataclass
class Series:
    label: str
    section: str
    program: str
    colour: str


def process_series(section: str) -> list[Series]:
    colours = {GUNRAR: GREEN, SEVEN_ZIP: ORANGE, UNRAR: PURPLE}
    return [Series(program, section, program, colour) for program, colour in colours.items()]


BANDS = {
    "Library, already started": {
        "GPU memory to GPU memory": [
            Series("gunrar", "library", "device", GREEN),
            Series("nvCOMP, same content as Deflate", "nvcomp", NVCOMP, GREY),
        ],
        "Host memory to host memory": [
            Series("gunrar, GPU", "library", "host", GREEN),
            Series("gunrar, CPU", "library", "cpu", BLUE),
            Series("libarchive", "libarchive", LIBARCHIVE, GREY),
        ],
    },
    "Command, whole process, default flags": {
        "Extract to tmpfs": process_series("extract"),
        "Test": process_series("test"),
    },
}


def draw_panel(axes: Any, title: str, panel: list[Series], results: Results) -> None:
    width = 0.84 / len(panel)
    for index, series in enumerate(panel):
        places, speeds = [], []
        for group, workload in enumerate(MAIN):
            place = group + (index - (len(panel) - 1) / 2) * width
            row = results.find(series.section, workload, series.program)
            if row and row.speed:
                places.append(place)
                speeds.append(row.speed)
            elif row:
                axes.text(place, 0, " no result", rotation=90, ha="center", va="bottom", size=8)
        bars = axes.bar(places, speeds, width, color=series.colour, label=series.label)
        labels = [f"{speed:.{0 if speed >= 10 else 1 if speed >= 1 else 2}f}" for speed in speeds]
        axes.bar_label(bars, labels, padding=2, size=7)
    axes.set_title(title, loc="left", size=11)
    axes.set_xticks(range(len(MAIN)), MAIN)
    axes.set_xlim(-0.55, len(MAIN) - 0.45)
    axes.set_ylabel("GB/s of output")
    axes.margins(y=0.28)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", ncols=len(panel), frameon=False, fontsize=9)


def measured_panels(panels: dict[str, list[Series]], results: Results) -> dict[str, list[Series]]:
    measured = {
        title: [s for s in panel if any(results.speed(s.section, w, s.program) for w in MAIN)]
        for title, panel in panels.items()
    }
    return {title: panel for title, panel in measured.items() if panel}


def draw(results: Results, folder: Path) -> None:
    """Writes chart.svg and chart.png. Raises ImportError without matplotlib."""
    bands = {title: measured_panels(panels, results) for title, panels in BANDS.items()}
    bands = {title: panels for title, panels in bands.items() if panels}
    if not bands:
        return
    # Imported late, because measuring does not need it.
    matplotlib = importlib.import_module("matplotlib")
    figure_module = importlib.import_module("matplotlib.figure")
    # With a fixed salt and no date, equal results give an equal file.
    matplotlib.rcParams["svg.hashsalt"] = "gunrar"
    # An opaque background reads the same on light and dark pages.
    figure = figure_module.Figure((11, 3.4 * len(bands)), layout="constrained", facecolor="white")
    strips = figure.subfigures(len(bands), 1, squeeze=False, hspace=0.05)[:, 0]
    machines: dict[str, None] = {}
    for strip, (title, panels) in zip(strips, bands.items(), strict=True):
        strip.suptitle(title, x=0.005, ha="left", size=13, weight="bold")
        row = strip.subplots(1, len(panels), squeeze=False)[0]
        for axes, (name, panel) in zip(row, panels.items(), strict=True):
            draw_panel(axes, name, panel, results)
            machines |= {results.sections[series.section].machine: None for series in panel}
    figure.supxlabel("\n".join(machines), size=7.5, color="#57606a", wrap=True)
    figure.savefig(folder / "chart.svg", metadata={"Date": None})
    figure.savefig(folder / "chart.png", dpi=150)
