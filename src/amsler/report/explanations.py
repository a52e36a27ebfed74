"""The figures of what a table model goes by."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from amsler.report.answer import split_title
from amsler.report.canvas import COLOURS, GREY, Chart, bounds, legend, short
from amsler.results.explanations import Attribution
from amsler.results.schema import ModelResult

MOST_RANKED = 17
MOST_DEPENDENCES = 6
MOST_LEVELS = 8
NAMED = (0.4, 0.15, 0.56, 0.79)  # leaves room for features' names


def of_model(model: ModelResult, splits: dict[str, Attribution]) -> list[Chart]:
    """Without rows' values in `splits`, there is only the ranking."""
    target = splits["test"].target if splits else "the explained class"
    ranking = f"How far each feature moves the probability of {target}, on average. Bars are 95% intervals."
    charts = [Chart("shap-ranking", "SHAP ranking", ranking, partial(_ranking, model))]
    if not splits:
        return charts
    for split, one in splits.items():
        caption = f"A dot for each of {len(one.rows)} rows: red where the feature is high, blue where it is low."
        title = f"SHAP summary: {split_title(split).lower()} rows"
        charts.append(Chart(f"shap-summary-{split}", title, caption, partial(_summary, one)))
    for place, name in enumerate(splits["test"].cells.dropna(axis=1, how="all").columns[:MOST_DEPENDENCES], 1):
        caption = f"Above zero, the value speaks for {target}. Grey bars count the rows."
        charts.append(Chart(f"shap-dependence-{place}", name, caption, partial(_dependence, splits, name)))
    return charts


def of_profiles(profiles: pd.DataFrame | None) -> list[Chart]:
    caption = "The leading features. Each stripe is a development row: red above the mean, blue below, grey missing."
    shown = profiles is not None and not profiles.empty
    return [Chart("features-by-class", "Features by class", caption, partial(_profiles, profiles))] * shown


def _ranking(model: ModelResult, axes: Axes) -> None:
    names = list(model.importance["test"])[:MOST_RANKED]
    for index, (split, sizes) in enumerate(model.importance.items()):
        shown = [place for place, name in enumerate(names) if name in sizes]
        value, low, high = bounds([sizes[names[place]] for place in shown]).reshape(3, -1)
        places = np.array(shown) + 0.3 * (index - (len(model.importance) - 1) / 2)
        axes.hlines(places, low, high, COLOURS[index], linewidth=1)
        axes.plot(value, places, "os"[index], ms=3.5, color=COLOURS[index], label=split_title(split))
    _name_rows(axes, names)
    axes.set(xlabel="Mean size of SHAP value", xlim=(0, None))
    legend(axes, "lower right")


def _summary(one: Attribution, axes: Axes) -> None:
    names, random = list(one.values)[:MOST_RANKED], np.random.default_rng(0)
    height = one.cells[names].select_dtypes("number").rank(pct=True).reindex(columns=names).fillna(0.5)
    places = np.arange(len(names)) + random.uniform(-0.28, 0.28, height.shape)
    axes.axvline(0, color=GREY, linewidth=0.7)
    axes.scatter(
        one.values[names], places, 5, height.to_numpy(), cmap="coolwarm", vmin=0, vmax=1, lw=0, rasterized=True
    )
    _name_rows(axes, names)
    axes.set(xlabel=f"SHAP value for {short(one.target)}")


def _dependence(splits: dict[str, Attribution], name: str, axes: Axes) -> None:
    shown = {split: one for split, one in splits.items() if name in one.values}
    cells = pd.concat({split: one.cells[name].dropna() for split, one in shown.items()})
    levels = [] if pd.api.types.is_numeric_dtype(cells) else sorted(cells.value_counts().index[:MOST_LEVELS])
    places = cells.map({level: index for index, level in enumerate(levels)}).dropna() if levels else cells
    counts, edges = np.histogram(places, np.arange(len(levels) + 1) - 0.5 if levels else 20)
    axes.stairs(0.25 * counts / counts.max(), edges, fill=True, color="#dddddd", transform=axes.get_xaxis_transform())
    axes.axhline(0, color=GREY, linewidth=0.7)
    for index, (split, own) in enumerate(places.groupby(level=0, sort=False)):
        values = shown[split].values[name][own.index.get_level_values(1)]
        axes.plot(own.to_numpy(), values, "os"[index], ms=3, alpha=0.7, color=COLOURS[index], label=split_title(split))
    if levels:
        axes.set_xticks(range(len(levels)), [short(level, 40 // len(levels)) for level in levels])
    axes.set(xlabel=short(name, 40), ylabel=f"SHAP value for {short(splits['test'].target)}")
    legend(axes, "best")


def _profiles(profiles: pd.DataFrame, axes: Axes) -> None:
    axes.set_facecolor("#999999")
    axes.imshow(profiles.T, "RdBu_r", aspect="auto", vmin=-3, vmax=3, interpolation="nearest")
    sizes = profiles.groupby(level=0).size()
    axes.vlines(sizes.cumsum()[:-1] - 0.5, -0.5, profiles.shape[1] - 0.5, "black", linewidth=1.2)
    axes.set_xticks(sizes.cumsum() - sizes / 2, [short(name, 28 // len(sizes) + 2) for name in sizes.index], size=8)
    _name_rows(axes, list(profiles))
    axes.set(xlabel="Colours end at ±3 SD")


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_position(NAMED)
    axes.set_yticks(range(len(names)), [short(name, 24) for name in names], size=7)
    axes.set_ylim(len(names) - 0.5, -0.5)
