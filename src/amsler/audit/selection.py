"""Which model the run stands by. Only validation rows have a say."""

from amsler.audit import thresholds as limit
from amsler.results.schema import Comparison, ModelResult


def select(models: dict[str, ModelResult], comparisons: list[Comparison]) -> tuple[str, str]:
    """The model, and why."""
    if len(models) == 1:
        return next(iter(models)), ""
    aucs = {name: model.splits["val"].metrics["auc"].value for name, model in models.items() if "val" in model.splits}
    ranked = sorted((name for name in aucs if aucs[name] is not None), key=lambda name: -(aucs[name] or 0))
    if not ranked:
        return next(iter(models)), "It is the first one listed: there are no validation rows to choose on."
    best = ranked[0]
    tests = [
        one for one in comparisons if (one.split, one.metric) == ("val", "auc") and best in (one.first, one.second)
    ]
    tied = {best, *(name for one in tests if one.p_holm >= limit.TOLD_APART for name in (one.first, one.second))}
    chosen = next((name for name in ranked if name in tied and models[name].healthy_curves), best)
    if chosen == best:
        return best, "It has the highest AUC on the validation rows."
    return (chosen, f"Its validation AUC cannot be told from that of {best}, and its learning curves are healthy.")
