"""The figures that explain a model of a table: SHAP values, and the leading features by class."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from amsler.report.answer import split_title
from amsler.report.canvas import COLOURS, GREY, Chart, add_legend, shorten, values_and_bounds
from amsler.results.explanations import Attribution
from amsler.results.schema import ModelResult

MAX_RANKED_FEATURES = 17
MAX_DEPENDENCE_PLOTS = 6
MAX_CATEGORIES = 8  # in a dependence plot; the commonest are shown
HISTOGRAM_BINS = 20
HISTOGRAM_HEIGHT = 0.25  # as a share of the plot
JITTER = 0.28  # how far a dot may lie from its feature's line, in lines
SPLIT_MARKERS = ("o", "s")
FEATURE_PLOT_AREA = (0.4, 0.15, 0.56, 0.79)  # left, bottom, width and height, with room for the features' names


def of_model(model: ModelResult, attributions: dict[str, Attribution]) -> list[Chart]:
    """The SHAP figures. Without `attributions`, the single rows' values by split, there is only the ranking."""
    target = attributions["test"].target if attributions else "the explained class"
    caption = f"How far each feature moves the probability of {target}, on average. Bars are 95% intervals."
    charts = [Chart("shap-ranking", "SHAP ranking", caption, partial(_draw_ranking, model))]
    if not attributions:
        return charts

    for split_name, attribution in attributions.items():
        title = f"SHAP summary: {split_title(split_name).lower()} rows"
        caption = (
            f"A dot for each of {len(attribution.rows)} rows: red where the feature is high, blue where it is low."
        )
        charts.append(Chart(f"shap-summary-{split_name}", title, caption, partial(_draw_summary, attribution)))

    features_with_values = attributions["test"].cells.dropna(axis=1, how="all").columns
    caption = f"Above zero, the value speaks for {target}. Grey bars count the rows."
    for rank, feature in enumerate(features_with_values[:MAX_DEPENDENCE_PLOTS], 1):
        draw = partial(_draw_dependence, attributions, feature)
        charts.append(Chart(f"shap-dependence-{rank}", feature, caption, draw))
    return charts


def of_profiles(profiles: pd.DataFrame | None) -> list[Chart]:
    """A heat map of `profiles`: z-scores shaped (rows, features), indexed and sorted by class."""
    if profiles is None or profiles.empty:
        return []
    caption = "The leading features. Each stripe is a development row: red above the mean, blue below, grey missing."
    return [Chart("features-by-class", "Features by class", caption, partial(_draw_profiles, profiles))]


def _draw_ranking(model: ModelResult, axes: Axes) -> None:
    features = list(model.importance["test"])[:MAX_RANKED_FEATURES]
    n_splits = len(model.importance)
    for index, (split_name, importance) in enumerate(model.importance.items()):
        ranks = [rank for rank, feature in enumerate(features) if feature in importance]
        value, low, high = values_and_bounds([importance[features[rank]] for rank in ranks])
        offset = 0.3 * (index - (n_splits - 1) / 2)
        positions = np.array(ranks) + offset
        axes.hlines(positions, low, high, COLOURS[index], linewidth=1)
        axes.plot(value, positions, SPLIT_MARKERS[index], ms=3.5, color=COLOURS[index], label=split_title(split_name))
    _label_rows(features, axes)
    axes.set(xlabel="Mean size of SHAP value", xlim=(0, None))
    add_legend(axes, "lower right")


def _draw_summary(attribution: Attribution, axes: Axes) -> None:
    """A beeswarm plot, coloured by each value's percentile within its feature."""
    features = list(attribution.values)[:MAX_RANKED_FEATURES]
    percentiles = attribution.cells[features].select_dtypes("number").rank(pct=True)
    # Categories and missing values get the neutral colour.
    colours = percentiles.reindex(columns=features).fillna(0.5).to_numpy()
    jitter = np.random.default_rng(0).uniform(-JITTER, JITTER, colours.shape)
    positions = np.arange(len(features)) + jitter

    axes.axvline(0, color=GREY, linewidth=0.7)
    shap_values = attribution.values[features]
    axes.scatter(shap_values, positions, s=5, c=colours, cmap="coolwarm", vmin=0, vmax=1, lw=0, rasterized=True)
    _label_rows(features, axes)
    axes.set(xlabel=f"SHAP value for {shorten(attribution.target)}")


def _draw_dependence(attributions: dict[str, Attribution], feature: str, axes: Axes) -> None:
    """One feature's SHAP values against its own values, above a histogram of those."""
    by_split = {
        split_name: attribution.cells[feature].dropna()
        for split_name, attribution in attributions.items()
        if feature in attribution.values
    }
    positions, categories = _positions_on_axis(pd.concat(by_split))  # indexed by split and row

    bins = np.arange(len(categories) + 1) - 0.5 if categories else HISTOGRAM_BINS
    counts, edges = np.histogram(positions, bins)
    heights = HISTOGRAM_HEIGHT * counts / counts.max()
    axes.stairs(heights, edges, fill=True, color="#dddddd", transform=axes.get_xaxis_transform())
    axes.axhline(0, color=GREY, linewidth=0.7)

    for index, (split_name, split_positions) in enumerate(positions.groupby(level=0, sort=False)):
        rows = split_positions.index.get_level_values(1)
        shap_values = attributions[split_name].values[feature][rows]
        axes.plot(
            split_positions.to_numpy(),
            shap_values,
            SPLIT_MARKERS[index],
            ms=3,
            alpha=0.7,
            color=COLOURS[index],
            label=split_title(split_name),
        )
    if categories:
        max_length = 40 // len(categories)
        axes.set_xticks(range(len(categories)), [shorten(category, max_length) for category in categories])
    axes.set(xlabel=shorten(feature, 40), ylabel=f"SHAP value for {shorten(attributions['test'].target)}")
    add_legend(axes, "best")


def _positions_on_axis(values: pd.Series) -> tuple[pd.Series, list[str]]:
    """Where each value lies on the x axis, and the categories at 0, 1, 2 and so on. A numeric feature has none."""
    if pd.api.types.is_numeric_dtype(values):
        return values, []
    categories = sorted(values.value_counts().index[:MAX_CATEGORIES])
    positions = values.map({category: index for index, category in enumerate(categories)})
    return positions.dropna(), categories


def _draw_profiles(profiles: pd.DataFrame, axes: Axes) -> None:
    axes.set_facecolor("#999999")  # shows through where a value is missing
    axes.imshow(profiles.T, "RdBu_r", aspect="auto", vmin=-3, vmax=3, interpolation="nearest")

    class_sizes = profiles.groupby(level=0).size()
    class_ends = class_sizes.cumsum()
    axes.vlines(class_ends[:-1] - 0.5, -0.5, profiles.shape[1] - 0.5, "black", linewidth=1.2)
    max_length = 28 // len(class_sizes) + 2
    axes.set_xticks(class_ends - class_sizes / 2, [shorten(name, max_length) for name in class_sizes.index], size=8)
    _label_rows(list(profiles), axes)
    axes.set(xlabel="Colours end at ±3 SD")


def _label_rows(features: list[str], axes: Axes) -> None:
    """Put the features' names down the y axis, with the first at the top."""
    axes.set_position(FEATURE_PLOT_AREA)
    axes.set_yticks(range(len(features)), [shorten(feature, 24) for feature in features], size=7)
    axes.set_ylim(len(features) - 0.5, -0.5)
