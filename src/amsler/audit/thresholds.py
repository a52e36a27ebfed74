"""Every number that the audit judges by. docs/verdict.md explains them; keep the two in step."""

# Learning curves, in accuracy
SATURATED = 0.99
SATURATION_GAP = 0.05
OVERFIT_GAP = 0.10
FAILING_GAP = 0.20
UNSTABLE_FALL = 0.05
UNSTABLE_ERRORS = 3.5  # standard errors of the validation accuracy
UNDERFIT_SKILL = 0.20  # of the way from guessing to perfect

# The ladder of splits, in balanced accuracy
STEEP_DROP = 0.10
LADDER_FALSE_ALARMS = 0.04  # shared among all of a model's steps

# Held-out rows
USELESS_AUC = 0.60
MISCALIBRATED_ECE = 0.05
SOUND_SLOPES = (0.8, 1.25)
FEWEST_PATIENTS = 50
FEWEST_PATIENTS_A_CLASS = 10

# Choosing among models
TOLD_APART = 0.05
