"""The smallest sample for developing a model of a binary outcome (Riley et al. 2019)."""

from math import ceil, exp, log

MIN_SHRINKAGE = 0.9
MAX_OPTIMISM = 0.05  # in Nagelkerke's R²
RISK_MARGIN = 0.05  # half the width of the overall risk's 95% interval
SHARE_EXPLAINED = 0.15  # of the largest possible R², Riley's advice where nothing better is known


def riley_criteria(parameters: int, prevalence: float, r2: float | None = None) -> list[int]:
    """Samples needed for little shrinkage, for little optimism, and for a precise overall risk.

    `r2` is the Cox-Snell R² that the model is expected to reach.
    """
    null_log_likelihood = prevalence * log(prevalence) + (1 - prevalence) * log(1 - prevalence)  # of one sample
    max_r2 = 1 - exp(2 * null_log_likelihood)
    if r2 is None:
        r2 = SHARE_EXPLAINED * max_r2
    for_shrinkage = _samples_for_shrinkage(MIN_SHRINKAGE, parameters, r2)
    for_optimism = _samples_for_shrinkage(r2 / (r2 + MAX_OPTIMISM * max_r2), parameters, r2)
    for_overall_risk = (1.96 / RISK_MARGIN) ** 2 * prevalence * (1 - prevalence)
    return [ceil(for_shrinkage), ceil(for_optimism), ceil(for_overall_risk)]


def _samples_for_shrinkage(shrinkage: float, parameters: int, r2: float) -> float:
    return parameters / ((shrinkage - 1) * log(1 - r2 / shrinkage))
