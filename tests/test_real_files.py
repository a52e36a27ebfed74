"""The files in AMSLER_DATA that once gave a wrong result, and the honest ones that must not be disturbed."""

import shlex

import made
import pytest
from pytest import approx

pytestmark = pytest.mark.usefixtures("no_figures")


def run(real, verb, line):
    file, *options = shlex.split(line)
    return made.command(verb, real / file, *options, *(["--model", "lr"] if verb == "train" else []))


@pytest.mark.parametrize(
    ("line", "rows", "patients", "aucs"),
    [
        ("cases/last-rows/devices.csv", 90, 90, (0.7, 0.9)),
        ("cases/last-rows/summary.csv", 60, 60, (0.5, 0.8)),
        ("cases/id-per-scan/scans.csv --label DME", 240, 40, (0.2, 0.65)),
        ("cases/visits-anon-id/visits.csv --label atrophy", 400, 40, (0.35, 0.65)),
        ("cases/sibling-outcomes/eyes.xlsx --label 'Progression A'", 200, 200, (0.4, 0.6)),
        ("cases/own-split/cohort.csv", 30, 30, (0.7, 0.95)),
        ("cases/missing-codes/coded.csv", 200, 200, (0.92, 0.94)),
        ("cases/snellen/snellen.csv", 100, 100, (0.89, 0.93)),
        ("cases/snellen/decimal.csv", 100, 100, (0.89, 0.93)),
        ("cases/redcap-repeats/redcap.csv", 160, 80, (0.92, 0.98)),
        ("cases/both-eyes-in-a-row/wide.csv --label diagnosis", 160, 80, (0.9, 0.98)),
        ("cases/three-row-header/eyes.xlsx", 60, 60, (0.35, 0.65)),
        ("tables/VF_and_clinical_information.xlsx --label 'Progression Status PLR2'", 263, 144, (0.45, 0.58)),
    ],
)
def test_tables(real, line, rows, patients, aucs):
    test = made.tested(run(real, "train", line))
    assert (test.n, test.patients) == (rows, patients) and aucs[0] < test.metrics["auc"].value < aucs[1]


def test_later_acuities_stop_and_fail_when_forced_in(real):
    stop = run(real, "check", "cases/later-visits/holes.csv --label gain15")
    assert made.codes(made.settled(stop, 1).results.findings)["label-leak"] == "fail"


@pytest.mark.parametrize(
    ("file", "metric", "value"),
    [
        ("constant-disease/predictions.csv", "auc", 0.887),
        ("own-calls/raw.csv", "specificity", 0.88),
        ("pycaret-score/raw.csv", "auc", 0.887),
        ("tidymodels-cv/raw.csv", "auc", 0.758),
        ("tidymodels-cv/repeated.csv", "auc", 0.753),
    ],
)
def test_predictions(real, file, metric, value):
    test = made.tested(run(real, "evaluate", f"cases/{file}"))
    assert test.patients == test.n == 100 and test.metrics[metric].value == approx(value, abs=0.001)


@pytest.mark.parametrize(
    ("line", "predictors", "codes"),
    [
        ("GlaucomaM.csv", 62, {"no-patient-ids", "small-sample"}),
        ("heart_4centres.csv --ignore num", 13, {"duplicate", "shortcut", "no-patient-ids", "small-sample"}),
        ("papila_eyes.csv --ignore VF_MD", 10, {"shortcut", "small-sample"}),
        ("diabetes_eyes.csv --label diabetes_type", 268, {"small-sample"}),
    ],
)
def test_honest_tables_keep_their_columns_and_get_no_new_finding(real, line, predictors, codes):
    results = run(real, "check", f"tables/{line}").results
    assert (len(results.predictors), set(made.codes(results.findings))) == (predictors, codes)


def test_a_diagnosis_that_three_examinations_define_is_found(real):
    findings = run(real, "check", "tables/GlaucomaMVF.csv").results.findings
    assert [set(one.items[0]) for one in findings if one.code == "label-leak"] == [{"clv", "lora", "cs"}]
