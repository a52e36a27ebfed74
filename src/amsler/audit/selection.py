"""Model selection: which of several models the run reports. Only validation rows are used."""

from dataclasses import dataclass, replace

import pandas as pd

from amsler.audit import thresholds
from amsler.audit.curves import check_curve
from amsler.errors import listing
from amsler.results.comparisons import compare_models
from amsler.results.history import learning_curve
from amsler.results.predictions import BEST_PER_FOLD, Predictions
from amsler.stats.scores import Scorer

MAX_MODELS_LISTED = 20


@dataclass(frozen=True)
class Selection:
    model: str
    reason: str = ""
    winners: dict[str, str] | None = None  # by fold, where each chose for itself; the fold '' is the stored model

    def winning_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """From predictions or a history, the rows of each fold's winner, under the selected model's name."""
        winners = self.winners or {}
        overall_winner = winners.get("", self.model)
        winner_by_row = table["fold"].map(winners).fillna(overall_winner)
        return table[table["model"] == winner_by_row].assign(model=self.model)


def select(predictions: Predictions, history: pd.DataFrame | None, candidates: list[str], scorer: Scorer) -> Selection:
    """Choose among the models named in `candidates`.

    In cross-validation, one fold's validation rows are other folds' test rows, so each fold makes its own choice.
    """
    if len(candidates) == 1:
        return Selection(candidates[0])
    table = predictions.table[predictions.table["model"].isin(candidates)]
    val = table[table["split"] == "val"]
    if val.empty:
        return Selection(candidates[0], "It is the first one listed: there are no validation rows to choose on.")
    overall = _best_model(replace(predictions, table=val), history, scorer)

    tested_folds = set(table.loc[table["split"] == "test", "fold"])
    folds = [fold for fold in val["fold"].unique() if fold and fold in tested_folds]
    if len(folds) < 2:
        return overall
    winners = {}
    for fold in folds:
        fold_val = replace(predictions, table=val[val["fold"] == fold])
        fold_history = None if history is None else history[history["fold"] == fold]
        winners[fold] = _best_model(fold_val, fold_history, scorer).model
    wins = ", ".join(f"{name} in {number}" for name, number in pd.Series(winners).value_counts().items())
    reason = (
        f"Each fold chose among {listing(candidates, MAX_MODELS_LISTED)} on its own validation rows ({wins}), so the "
        "cross-validated scores are those of the whole procedure. On all folds' validation rows it chose "
        f"{overall.model}, which gives any holdout or external scores."
    )
    return Selection(BEST_PER_FOLD, reason, winners | {"": overall.model})


def _best_model(val: Predictions, history: pd.DataFrame | None, scorer: Scorer) -> Selection:
    """Among the models tied for the highest AUC, the best with healthy learning curves. Failing that, the highest."""
    metrics = {name: scorer.score(parts["val"].scored, calibrated=False).metrics for name, parts in val.parts.items()}
    ranked = sorted(metrics, key=lambda name: -(metrics[name]["auc"].value or 0))
    best = ranked[0]

    def has_healthy_curves(name: str) -> bool:
        curve = learning_curve(history, name)
        return curve is not None and not check_curve(curve, len(val.classes), metrics[name]["accuracy"])

    tied = _tied_with(best, val)
    chosen = next((name for name in ranked if name in tied and has_healthy_curves(name)), best)
    if chosen == best:
        return Selection(best, "It has the highest AUC on the validation rows.")
    reason = f"Its validation AUC cannot be told from that of {best}, and its learning curves are healthy."
    return Selection(chosen, reason)


def _tied_with(best: str, val: Predictions) -> set[str]:
    """`best`, and the models whose AUC does not differ significantly from it."""
    tied = {best}
    for test in compare_models(val, {}):
        pair = {test.first, test.second}
        if test.metric == "auc" and best in pair and test.p_holm >= thresholds.MODEL_DIFFERENCE_ALPHA:
            tied |= pair
    return tied
