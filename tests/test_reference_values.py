"""Figures published by pROC, Obuchowski, dcurves, CalibrationCurves and pmsampsize."""

import json

import numpy as np
import pandas as pd
import pytest

from amsler.stats import benefit, comparison, ranking
from amsler.stats.resampling import Scored
from amsler.stats.sample_size import riley_criteria
from amsler.stats.scores import Scorer


class Case:
    def __init__(self, folder, dataset, inputs):
        self.inputs, self.folder = inputs, folder
        self.table = pd.read_csv(folder / dataset)
        if "subset" in inputs:
            self.table = self.table[self.table["gender"] == "Female"]
        self.sick = (self.table[inputs["outcome"]] == inputs.get("positive", 1)).to_numpy()
        self.patient = (
            pd.factorize(self.table[inputs["cluster"]])[0] if "cluster" in inputs else np.arange(len(self.sick))
        )

    def curves(self):
        names = self.inputs.get("scores") or [self.inputs.get("score", "p")]
        return [self.placements(name) for name in names]

    def placements(self, name):
        return comparison.placements(self.sick, self.table[name].to_numpy(float), self.patient)

    def scored(self, risk):
        risk = np.asarray(risk, float)
        return Scored(self.sick.astype(int), (risk > 0.5).astype(int), np.column_stack([1 - risk, risk]), self.patient)

    def metric(self, name):
        return Scorer(1).score(self.scored(self.table[self.inputs.get("score", "p")]), curves=True).metrics[name]

    def delong(self):
        return comparison.difference(*comparison.mean_auc(self.curves())).estimate

    def paired(self):
        first, second = self.curves()
        return comparison.difference(*comparison.mean_auc([first], [second]))

    def unpaired(self):
        return comparison.unpaired_difference(*((*comparison.mean_auc([c]), len(self.sick)) for c in self.curves()))

    def net_benefit(self):
        risk, at = self.inputs["risk"], round(self.inputs["threshold"] * 100) - 1
        if risk == "treat all":
            return benefit.benefit_of_treating_all(self.sick.mean())[at]
        marker = pd.read_csv(self.folder / "dca_tut_bin_int_marker_risks.csv")["marker_risk"]
        scored = self.scored(self.table["famhistory"] if risk.startswith("fam") else marker)
        return benefit.net_benefit(scored, 1)(np.ones((scored.patients, 1)))[at, 0] - self.inputs["harm"]

    def component(self, name):
        """Obuchowski's S10, S01 and S11, from the patients' pulls."""
        kind, readers = name.split("_")
        one, other = (self.placements(f"reader{n}") for n in (readers[-1] * 2 if "reader" in readers else readers))
        patients, factor = {
            "S10": (one.positive_patients, one.positive @ other.positive * self.sick.sum()),
            "S01": (one.negative_patients, one.negative @ other.negative * (~self.sick).sum()),
            "S11": (len(one.positive), one.positive @ other.negative * self.sick.sum() * (~self.sick).sum()),
        }[kind]
        return factor * patients / (patients - 1)

    def counts(self):
        one = self.placements("reader1")
        return [len(one.positive), one.positive_patients, one.negative_patients, self.sick.sum(), (~self.sick).sum()]


def bounds(estimate):
    return [estimate.low, estimate.high]


STATISTICS = {
    "auc": lambda c: c.curves()[0].auc,
    "clustered_auc": lambda c: c.curves()[0].auc,
    "delong_variance": lambda c: comparison.mean_auc(c.curves())[1],
    "delong_covariance": lambda c: comparison.covariance(c.curves())[0, 1],
    "delong_ci95": lambda c: bounds(c.delong()),
    "delong_ci95_lower_auc_upper": lambda c: [c.delong().low, c.delong().value, c.delong().high],
    "delong_paired_z": lambda c: c.paired().statistic,
    "delong_paired_p_two_sided": lambda c: c.paired().p,
    "delong_paired_difference_ci95": lambda c: bounds(c.paired().estimate),
    "delong_unpaired_D": lambda c: c.unpaired().statistic,
    "delong_unpaired_p_two_sided": lambda c: c.unpaired().p,
    "youden_best_threshold": lambda c: ranking.choose_threshold(c.sick, c.table[c.inputs["score"]].to_numpy()),
    "clustered_auc_se": lambda c: comparison.mean_auc(c.curves())[1] ** 0.5,
    "clustered_auc_ci95_unclipped": lambda c: bounds(c.delong()),
    "clustered_auc_difference": lambda c: c.paired().estimate.value,
    "clustered_auc_difference_se": lambda c: c.paired().estimate.value / c.paired().statistic,
    "clustered_auc_difference_ci95": lambda c: bounds(c.paired().estimate),
    "clustered_auc_difference_p": lambda c: c.paired().p,
    "counts_I_I10_I01_M_N": Case.counts,
    "net_benefit": Case.net_benefit,
    "calibration_intercept_slope_fixed_at_1": lambda c: c.metric("calibration_intercept").value,
    "calibration_slope": lambda c: c.metric("calibration_slope").value,
    "calibration_intercept_ci95_wald": lambda c: bounds(c.metric("calibration_intercept")),
    "calibration_slope_ci95_wald": lambda c: bounds(c.metric("calibration_slope")),
    "brier": lambda c: c.metric("brier").value,
    "brier_scaled": lambda c: 1 - c.metric("brier").value / c.sick.var(),
}


def test_every_published_value(real):
    references = json.loads((real / "tables/reference-values.json").read_text())
    assert references
    for reference in references:
        name, inputs = reference["statistic"], reference["inputs"]
        if name.startswith("riley"):
            needed = riley_criteria(inputs["parameters"], inputs["prevalence"], inputs["cox_snell_r2"])
            value = [*needed, max(needed)]
        else:
            case = Case(real / "tables", reference["dataset"], inputs)
            value = case.component(name) if name.startswith("S") else STATISTICS[name](case)
        assert value == pytest.approx(reference["value"], abs=reference["tolerance"]), (name, inputs)
