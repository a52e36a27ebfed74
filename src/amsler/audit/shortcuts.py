"""Shortcut learning: can the label be guessed from something other than the eye?"""

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints
from amsler.audit import thresholds
from amsler.audit.contrast import typical_values
from amsler.data.splits import random_patient_folds
from amsler.findings import Finding, Severity
from amsler.stats.intervals import Estimate
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

FOLDS = 5
MIN_PATIENTS = 2 * FOLDS + 1
MAX_LEAVES = 24
MIN_LEAF_SIZE = 3
MAX_ENCODED_LEVELS = 50


def check_shortcuts(families: dict[str, pd.DataFrame], samples: pd.DataFrame) -> list[Finding]:
    """Flag each family of traits from which the class can be guessed. A family has a row for each sample."""
    y_true, classes = pd.factorize(samples["label"], sort=True)
    patient, patients = pd.factorize(samples["patient"])
    if len(classes) < 2 or len(patients) < MIN_PATIENTS:
        return []
    chance = 1 / len(classes)
    findings = []
    for name, traits in families.items():
        if traits.nunique().max() < 2:
            continue
        accuracy = _cross_validated_accuracy(traits, y_true, patient)
        severity = _severity(accuracy, chance)
        if severity is None:
            continue
        message = (
            f"From {name} alone, the class can be guessed with a balanced accuracy of {accuracy}, where chance "
            f"gives {chance:.2f}. A model may learn this in place of the disease."
        )
        findings.append(Finding("shortcut", severity, message, [[name]], _traits_by_class(traits, samples["label"])))
    return findings


def _cross_validated_accuracy(traits: pd.DataFrame, y_true: Ints, patient: Ints) -> Estimate:
    """The balanced accuracy of a small decision tree on patients that it has not seen."""
    from sklearn.tree import DecisionTreeClassifier

    features = _one_hot(traits)
    tree = DecisionTreeClassifier(
        max_leaf_nodes=MAX_LEAVES, min_samples_leaf=MIN_LEAF_SIZE, class_weight="balanced", random_state=0
    )
    predicted = np.empty_like(y_true)
    for held_out in random_patient_folds(patient, FOLDS, seed=0):
        tree.fit(features[~held_out], y_true[~held_out])
        predicted[held_out] = tree.predict(features[held_out])
    probabilities = np.eye(y_true.max() + 1)[predicted]
    scored = Scored(y_true, predicted, probabilities, patient)
    return Scorer().score(scored, calibrated=False).metrics["balanced_accuracy"]


def _one_hot(traits: pd.DataFrame) -> Floats:
    """(samples, features): numbers as they are, and an indicator for each common level of the other columns."""
    traits = traits.copy()
    for name in traits:
        column = traits[name]
        if column.dtype.kind != "f":
            commonest = column.value_counts().index[:MAX_ENCODED_LEVELS]
            traits[name] = column.where(column.isin(commonest))
    return pd.get_dummies(traits).to_numpy(float)


def _severity(accuracy: Estimate, chance: float) -> Severity | None:
    """None if the accuracy is not clearly above chance."""
    assert accuracy.value is not None and accuracy.low is not None and accuracy.high is not None
    # Folds share training rows, which makes the interval too narrow. So ask for twice its margin over chance.
    margin = (accuracy.high - accuracy.low) / 2
    if accuracy.low - margin <= chance:
        return None
    skill = (accuracy.value - chance) / (1 - chance)
    info_from, caution_from, fail_from = thresholds.SHORTCUT_SKILLS
    if skill >= fail_from:
        return "fail"
    if skill >= caution_from:
        return "caution"
    if skill >= info_from:
        return "info"
    return None


def _traits_by_class(traits: pd.DataFrame, labels: pd.Series) -> list[dict[str, str]]:
    evidence = []
    for label, rows in traits.groupby(labels.to_numpy()):
        typical = {column: typical_values(values) for column, values in rows.items()}
        evidence.append({"Class": label, **typical})
    return evidence
