"""Which model the run stands by. Only validation rows have a say."""

from dataclasses import dataclass, replace

import pandas as pd

from amsler.audit import thresholds as limit
from amsler.audit.curves import check_curve
from amsler.errors import listing
from amsler.results.comparisons import compare_models
from amsler.results.history import learning_curve
from amsler.results.predictions import BEST_PER_FOLD, Predictions
from amsler.stats.scores import Scorer


@dataclass(frozen=True)
class Selection:
    model: str
    reason: str = ""
    winners: dict[str, str] | None = None  # by fold, where each chose for itself; '' is the stored model's

    def won(self, table: pd.DataFrame) -> pd.DataFrame:
        """Of predictions or a history, each fold's winner's rows, as those of the selected model."""
        winners = self.winners or {}
        own = table["fold"].map(winners).fillna(winners.get("", self.model))
        return table[table["model"] == own].assign(model=self.model)


def select(predictions: Predictions, history: pd.DataFrame | None, rivals: list[str], scorer: Scorer) -> Selection:
    """With folds, each fold's validation rows are other folds' test rows. So each fold makes its own choice."""
    if len(rivals) == 1:
        return Selection(rivals[0])
    table = predictions.table[predictions.table["model"].isin(rivals)]
    val = table[table["split"] == "val"]
    if val.empty:
        return Selection(rivals[0], "It is the first one listed: there are no validation rows to choose on.")
    overall = _best(replace(predictions, table=val), history, scorer)
    tested = set(table.loc[table["split"] == "test", "fold"])
    folds = [fold for fold in val["fold"].unique() if fold and fold in tested]
    if len(folds) < 2:
        return overall
    winners = {}
    for fold in folds:
        curves = None if history is None else history[history["fold"] == fold]
        winners[fold] = _best(replace(predictions, table=val[val["fold"] == fold]), curves, scorer).model
    wins = ", ".join(f"{name} in {number}" for name, number in pd.Series(winners).value_counts().items())
    reason = (
        f"Each fold chose among {listing(rivals, 20)} on its own validation rows ({wins}), so the cross-validated "
        f"scores are those of the whole procedure. On all folds' validation rows it chose {overall.model}, which gives "
        "any holdout or external scores."
    )
    return Selection(BEST_PER_FOLD, reason, winners | {"": overall.model})


def _best(val: Predictions, history: pd.DataFrame | None, scorer: Scorer) -> Selection:
    metrics = {name: scorer.score(parts["val"].scored, calibrated=False).metrics for name, parts in val.parts.items()}
    ranked = sorted(metrics, key=lambda name: -(metrics[name]["auc"].value or 0))
    best = ranked[0]

    def is_healthy(name: str) -> bool:
        curve = learning_curve(history, name)
        return curve is not None and not check_curve(curve, len(val.classes), metrics[name]["accuracy"])

    tests = [one for one in compare_models(val, {}) if one.metric == "auc" and best in (one.first, one.second)]
    tied = {best, *(name for one in tests if one.p_holm >= limit.TOLD_APART for name in (one.first, one.second))}
    chosen = next((name for name in ranked if name in tied and is_healthy(name)), best)
    if chosen == best:
        return Selection(best, "It has the highest AUC on the validation rows.")
    reason = f"Its validation AUC cannot be told from that of {best}, and its learning curves are healthy."
    return Selection(chosen, reason)
