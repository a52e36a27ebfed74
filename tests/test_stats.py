"""Statistics against scikit-learn, SciPy and worked figures."""

from dataclasses import replace

import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from amsler.stats import calibration, comparison, ranking
from amsler.stats.confusion_metrics import confusion
from amsler.stats.intervals import mean_of_folds
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

seeds = st.integers(0, 10_000)


def from_counts(tp, fn, tn, fp):
    truth, predicted = np.repeat([1, 1, 0, 0], [tp, fn, tn, fp]), np.repeat([1, 0, 0, 1], [tp, fn, tn, fp])
    return Scored(truth, predicted, np.eye(2)[predicted] * 0.8 + 0.1, np.arange(len(truth)))


@given(seeds, st.integers(2, 5), st.sampled_from([0, 12]))
def test_metrics_equal_scikit_learns(seed, classes, decimals):
    one = made.scored(seed, classes=classes, each=3, decimals=decimals)
    scores = Scorer(positive=1 if classes == 2 else None).score(one)
    y, predicted, p, targets = one.truth, one.predicted, one.probabilities, [1] if classes == 2 else range(classes)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(y, predicted)
    expected = {
        "accuracy": sk.accuracy_score(y, predicted),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted),
        "kappa": sk.cohen_kappa_score(y, predicted),
        "mcc": sk.matthews_corrcoef(y, predicted),
        "precision": precision[targets].mean(),
        "recall": recall[targets].mean(),
        "f1": f1[targets].mean(),
        "auc": np.mean([sk.roc_auc_score(y == k, p[:, k]) for k in targets]),
        "average_precision": np.mean([sk.average_precision_score(y == k, p[:, k]) for k in targets]),
        "brier": np.mean([sk.brier_score_loss(y == k, p[:, k]) for k in targets]),
        "brier_summed": sk.brier_score_loss(y, p, scale_by_half=False),
    }
    assert {name: scores.metrics[name].value for name in expected} == approx(expected)
    assert [each["recall"].value for each in scores.classes] == approx(recall)
    assert scores.confusion == sk.confusion_matrix(y, predicted).tolist()
    assert all(each.low <= each.value <= each.high for each in scores.metrics.values())


@given(seeds)
def test_calibration_errors_equal_a_plain_binning(seed):
    one = made.scored(seed)
    right, confidence = one.predicted == one.truth, one.probabilities.max(1)
    observed, predicted = calibration_curve(right, confidence, n_bins=10)
    counts = np.histogram(confidence, 10, (0, 1))[0]
    scores = Scorer().score(one, curves=True)
    assert scores.metrics["ece"].value == approx(np.average(abs(observed - predicted), weights=counts[counts > 0]))
    assert scores.metrics["mce"].value == approx(abs(observed - predicted).max())
    assert [each.observed.value for each in scores.reliability] == approx(observed)


@given(seeds, st.sampled_from([0, 12]))
def test_weighting_patients_equals_repeating_their_rows(seed, decimals):
    one = made.scored(seed, each=4, decimals=decimals)
    weights = np.random.default_rng(seed).integers(0, 4, (one.patients, 1)).astype(np.float32)
    repeated = one[np.repeat(np.arange(len(one.truth)), weights[one.patient, 0].astype(int))]
    positive, score = repeated.truth == 0, repeated.probabilities[:, 0]
    expected = [sk.roc_auc_score(positive, score), sk.average_precision_score(positive, score)]
    assert ranking.auc_and_average_precision(one, 0)(weights)[:, 0] == approx(expected, abs=1e-5)
    assert (confusion(one)(weights)[..., 0] == sk.confusion_matrix(repeated.truth, repeated.predicted)).all()


def test_copying_each_patients_row_does_not_narrow_an_interval():
    one = made.scored(0, rows=300, classes=2)
    once, five = (Scorer(1).score(each).metrics for each in (one, one[np.repeat(np.arange(300), 5)]))
    for name in ("accuracy", "sensitivity", "auc", "f1", "kappa", "brier", "calibration_slope"):
        assert five[name].high - five[name].low == approx(once[name].high - once[name].low, rel=0.15), name


def test_intervals_match_scipys_bootstrap():
    one = made.scored(1, rows=1500)
    reference = stats.bootstrap(
        (one.truth, one.predicted), sk.cohen_kappa_score, paired=True, method="percentile", n_resamples=500, rng=0
    ).confidence_interval
    kappa = Scorer().score(one).metrics["kappa"]
    assert (kappa.low, kappa.high) == approx(tuple(reference), abs=0.006)


def test_cores_change_no_result():
    one = made.scored(0, rows=5000)
    assert Scorer(jobs=1).score(one) == Scorer(jobs=3).score(one)


def test_the_octa_papers_counts():
    internal, external = (Scorer(1).score(from_counts(*counts)).metrics for counts in ((4, 2, 46, 1), (23, 7, 48, 9)))
    assert (internal["precision"].value, external["precision"].value) == approx((0.800, 0.719), abs=5e-4)
    assert (internal["sensitivity"].low, internal["sensitivity"].high) == approx((0.22, 0.96), abs=0.005)
    wilson = stats.binomtest(48, 57).proportion_ci(method="wilson")
    assert (external["specificity"].low, external["specificity"].high) == approx(tuple(wilson))


def test_the_densenet_papers_folds():
    mean, deviation = mean_of_folds([0.9669, 0.9657, 0.9675, 0.9683, 0.9662])
    assert (mean.value, deviation, mean.low, mean.high) == approx((0.9669, 0.0010, 0.9657, 0.9682), abs=1e-4)


def test_a_perfect_score_on_few_patients_is_not_certain():
    metrics = Scorer(1).score(from_counts(3, 0, 3, 0)).metrics
    assert metrics["accuracy"].low == approx(0.541, abs=1e-3)
    for name in ("balanced_accuracy", "auc", "average_precision", "f1", "kappa", "mcc", "sensitivity"):
        assert metrics[name].value == 1 and metrics[name].low < 0.7, name


@pytest.mark.parametrize(
    ("counts", "undefined"),
    [((0, 5, 5, 0), {"precision", "mcc"}), ((0, 0, 5, 2), {"auc", "sensitivity", "kappa", "balanced_accuracy"})],
)
def test_an_undefined_metric_has_a_reason_and_no_value(counts, undefined):
    metrics = Scorer(1).score(from_counts(*counts), curves=True).metrics
    assert all(metrics[name].value is None and metrics[name].reason for name in undefined)


def test_prevalence_reweighs_predictive_values_and_net_benefit():
    sampled = Scorer(1, prevalence=0.1).score(from_counts(80, 20, 90, 10), curves=True)
    clinic = Scorer(1).score(from_counts(80, 20, 810, 90), curves=True)
    assert sampled.metrics["ppv_at_prevalence"].value == approx(clinic.metrics["precision"].value)
    assert sampled.metrics["npv_at_prevalence"].value == approx(clinic.metrics["npv"].value)
    for name in ("net_benefit", "treat_all"):
        assert sampled.decisions[1][name] == approx(clinic.decisions[1][name], abs=2e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_calibration_undoes_overconfidence(classes):
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.5, (20_000, classes))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)
    fitted = calibration.fit_calibration(truth, special.softmax(3 * logits, axis=1))
    assert (fitted.scale, fitted.shift) == approx((1 / 3, 0), abs=0.04)


@given(seeds, st.floats(0.5, 1))
def test_thresholds(seed, wanted):
    one = made.scored(seed, classes=2, decimals=1)
    sick, score = one.truth == 1, one.probabilities[:, 1].round(6)
    false, true, _ = sk.roc_curve(sick, score, drop_intermediate=False)
    predicted = score >= ranking.choose_threshold(sick, score)
    assert predicted[sick].mean() - predicted[~sick].mean() == approx((true - false).max())
    predicted = score >= ranking.choose_threshold(sick, score, wanted)
    assert predicted[sick].mean() >= wanted - 1e-9
    assert predicted[~sick].mean() == approx(false[true >= wanted - 1e-12].min())


def test_paired_accuracy_is_mcnemars_test():
    first = from_counts(40, 10, 50, 0)
    predicted = first.predicted.copy()
    predicted[:15], predicted[40:44] = 0, 1
    assert comparison.accuracy_difference(first, replace(first, predicted=predicted)).p == approx(
        stats.chi2.sf(11**2 / 19, 1)
    )


def test_holm():
    assert comparison.holm([0.01, 0.04, 0.03, 0.5]) == approx([0.04, 0.09, 0.09, 0.5])


def test_two_perfect_scores_are_not_certainly_equal():
    perfect = made.scored(0, rows=30)
    perfect = Scored(perfect.truth, perfect.truth, perfect.probabilities, perfect.patient)
    for compare in (comparison.accuracy_difference, comparison.balanced_accuracy_difference):
        change = compare(perfect, perfect).estimate
        assert change.low < -0.1 and change.value == 0 and change.high > 0.1
