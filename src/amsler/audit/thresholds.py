"""The thresholds that the audit judges by. docs/verdict.md explains them; keep the two in step."""

# Learning curves, in accuracy
SATURATED = 0.99
SATURATION_GAP = 0.05
OVERFIT_GAP = 0.10
FAILING_GAP = 0.20
UNSTABLE_FALL = 0.05
UNSTABLE_ERRORS = 4  # standard errors of the validation accuracy
UNDERFIT_SKILL = 0.20  # of the way from guessing to perfect

# Changes from one split to a later one, in balanced accuracy
STEEP_DROP = 0.10
SPLIT_CHANGE_ALPHA = 0.04  # the significance level, shared among all of a model's pairs of splits

# Held-out rows
USELESS_AUC = 0.60
MISCALIBRATED_ECE = 0.05
SOUND_SLOPES = (0.8, 1.25)  # the acceptable range of the calibration slope
MIN_PATIENTS = 50
MIN_PATIENTS_PER_CLASS = 10

# The data. A skill is the share of the way from guessing to perfect.
SHORTCUT_SKILLS = (0.1, 0.2, 0.9)  # info, caution, fail
LEAK_ACCURACY_VALUES = (0.95, 0.98)  # one column's balanced accuracy: caution, fail
LEAK_ACCURACY_LEVELS = (0.9, 0.95)  # the same for a category
LEAK_ACCURACY_MISSING = (0.75, 0.9)  # the same for which of a column's cells are empty
DEFINING_ACCURACY = 0.97  # balanced, of a rule over a few columns
DEFINING_MARGIN = 2.5  # rows near that rule's border, for each of its errors and parameters
SHIFT_DISTANCES = (0.2, 0.5)  # info, caution
RILEY_SHARE = 0.1  # of Riley's minimum sample, below which the shortfall is a caution
CONTRAST_ALPHA = 0.01  # the significance level for leaks and shifts, shared among all columns

# Choosing among models
MODEL_DIFFERENCE_ALPHA = 0.05  # the Holm-adjusted p value below which two models differ
