"""The smallest sample for developing a model of a binary outcome (Riley et al. 2019)."""

from math import ceil, exp, log

SHRINKAGE = 0.9
MARGIN = 0.05
SHARE_EXPLAINED = 0.15  # of the largest possible R², Riley's advice where nothing better is known


def riley_criteria(parameters: int, prevalence: float, r2: float | None = None) -> list[int]:
    """Samples needed for little shrinkage, for little optimism, and for a precise overall risk."""
    largest = 1 - exp(2 * (prevalence * log(prevalence) + (1 - prevalence) * log(1 - prevalence)))
    r2 = SHARE_EXPLAINED * largest if r2 is None else r2
    shrinkages = (SHRINKAGE, r2 / (r2 + MARGIN * largest))
    needed = [parameters / ((shrinkage - 1) * log(1 - r2 / shrinkage)) for shrinkage in shrinkages]
    return [ceil(n) for n in (*needed, (1.96 / MARGIN) ** 2 * prevalence * (1 - prevalence))]
