"""Can the label be guessed from something other than the eye?"""

import numpy as np
import pandas as pd

from amsler.audit import thresholds as limit
from amsler.audit.contrast import typical
from amsler.findings import Finding, Severity
from amsler.stats.intervals import Estimate
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

FOLDS = 5
MOST_LEAVES = 24


def check_shortcuts(families: dict[str, pd.DataFrame], samples: pd.DataFrame) -> list[Finding]:
    """Each family is some columns, with a row for each sample."""
    truth, classes = pd.factorize(samples["label"], sort=True)
    patient, chance = pd.factorize(samples["patient"])[0], 1 / len(classes)
    findings = []
    for name, traits in families.items():
        if len(classes) < 2 or patient.max() < 2 * FOLDS or traits.nunique().max() < 2:
            continue
        accuracy = _guessing_accuracy(traits, truth, patient)
        assert accuracy.value is not None and accuracy.low is not None and accuracy.high is not None
        skill = (accuracy.value - chance) / (1 - chance)
        # Folds share training rows, so ask for twice the interval's margin over chance.
        if skill < limit.SHORTCUT_SKILLS[0] or accuracy.low - (accuracy.high - accuracy.low) / 2 <= chance:
            continue
        severities: list[Severity] = ["info", "caution", "fail"]
        severity = severities[sum(skill >= step for step in limit.SHORTCUT_SKILLS[1:])]
        message = (
            f"From {name} alone, the class can be guessed with a balanced accuracy of {accuracy}, where chance "
            f"gives {chance:.2f}. A model may learn this in place of the disease."
        )
        evidence = [
            {"Class": label, **{column: typical(values) for column, values in rows.items()}}
            for label, rows in traits.groupby(samples["label"].to_numpy())
        ]
        findings.append(Finding("shortcut", severity, message, [[name]], evidence))
    return findings


def _guessing_accuracy(traits: pd.DataFrame, truth: np.ndarray, patient: np.ndarray) -> Estimate:
    """Of a small tree, on patients it has not seen."""
    from sklearn.tree import DecisionTreeClassifier

    commonest = {name: column.where(column.isin(column.value_counts().index[:50])) for name, column in traits.items()}
    words = [name for name, column in traits.items() if column.dtype.kind != "f"]
    matrix = pd.get_dummies(traits.assign(**{name: commonest[name] for name in words})).to_numpy(float)
    fold, called = np.random.default_rng(0).permutation(patient.max() + 1)[patient] % FOLDS, np.empty_like(truth)
    for held in (fold == number for number in range(FOLDS)):
        tree = DecisionTreeClassifier(
            max_leaf_nodes=MOST_LEAVES, min_samples_leaf=3, class_weight="balanced", random_state=0
        )
        called[held] = tree.fit(matrix[~held], truth[~held]).predict(matrix[held])
    scored = Scored(truth, called, np.eye(truth.max() + 1)[called], patient)
    return Scorer().score(scored, calibrated=False).metrics["balanced_accuracy"]
