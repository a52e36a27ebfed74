"""What may predict, what a cell means, and which class is positive. Through the commands, on synthetic files."""

from pathlib import Path

import made
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pytest import approx

import amsler

pytestmark = pytest.mark.usefixtures("no_figures")

EYES = made.eyes(100)
PREDICTORS = ["rnfl", "density", "iop", "age", "sex"]
RANDOM = np.random.default_rng(0)
SICK = (EYES["label"] == "sick").astype(int)
NEARLY = np.where(RANDOM.random(200) < 0.2, 1 - SICK, SICK)
NOISE = RANDOM.normal(60, 10, (200, 3)).round()


def probabilities(table, *options):
    done = made.command("train", table, "--model", "lr", "--folds", "1", *options)
    assert done.exit_code == 0, done.stderr
    return amsler.load(done.folder).predictions.filter(regex="^p_").to_numpy(), done


def test_patterns_choose_columns_and_every_other_is_listed():
    extra = {f"VF {number}": NOISE[:, 0] + number for number in range(12)}
    table = EYES.assign(**extra, **{"r[a]": NOISE[:, 1], "ra": NOISE[:, 2]})
    assert made.checked(table, "--predictor", "vf*", "--ignore", "VF 1?").results.predictors == list(extra)[:10]
    done = made.checked(table, "--predictor", "r[a]", "--describe", "s*")
    assert done.results.predictors == ["r[a]"] and "For subgroups: 'sex'" in done.stderr
    assert all(repr(column) in done.stderr for column in table)
    assert "no column 'OCT*'" in made.command("check", table, "--predictor", "OCT*").stderr
    assert "is the label" in made.command("check", table, "--predictor", "label").stderr


@pytest.mark.parametrize(
    ("label", "other", "values"),
    [
        ("Progression A", "Progression B", NEARLY),
        ("PLR2", "PLR3", NEARLY),
        ("progressed", "progression rate", NOISE[:, 0]),
        ("glaucoma", "glaucoma_stage", NEARLY * 2),
        ("DR", "referable_DR", NEARLY),
        ("gain15", "gain10", NEARLY),
        ("progressed", "GPA worsening", NEARLY),
        ("VF progression", "OCT progression", NEARLY),
        ("diagnosis", "grader 2", np.where(NEARLY, "sick", "healthy")),
    ],
)
def test_another_form_of_the_outcome_is_left_out_unless_named(label, other, values):
    table = EYES.rename(columns={"label": label}).assign(**{other: values})
    done = made.checked(table, "--label", label)
    assert done.results.predictors == PREDICTORS
    assert "another form of the outcome" in done.stderr and repr(other) in done.stderr
    forced = made.checked(table, "--label", label, "--predictor", other).results
    assert forced.predictors == [other] and "label-leak" in made.codes(forced.findings)


@pytest.mark.parametrize(
    ("label", "other"),
    [
        ("glaucoma", "family history of glaucoma"),
        ("disease", "heart_disease"),
        ("status", "smoking_status"),
        ("fluid_12m", "fluid_baseline"),
        ("hole_closed", "hole_stage"),
        ("glaucoma_progression", "glaucoma_type"),
        ("diabetic_retinopathy", "diabetic_nephropathy"),
    ],
)
def test_a_risk_factor_with_a_like_name_is_kept(label, other):
    table = EYES.rename(columns={"label": label}).assign(**{other: NEARLY})
    assert other in made.checked(table, "--label", label).results.predictors


@pytest.mark.parametrize(
    "names",
    [
        ("VA_baseline", "VA_3months", "VA_6months"),
        ("CRT M0", "CRT M3", "CRT M12"),
        ("preop BCVA", "postop BCVA", "final BCVA"),
        ("IOP_visit1", "IOP_visit2", "IOP_visit3"),
        ("cst", "cst_6m", "delta_cst"),
        ("VA week 0", "VA week 4", "VA year 1"),
    ],
)
def test_later_visits_stop_the_run_with_the_command_that_settles_it(names):
    stop = made.command("train", EYES.assign(**dict(zip(names, NOISE.T, strict=True))), "--ignore", "sex")
    assert f"{names[1]!r}, {names[2]!r} were measured after" in stop.stderr and not stop.folder.exists()
    assert made.settled(stop).results.predictors == [*PREDICTORS[:4], names[0]]


def test_names_that_only_look_like_later_visits():
    names = [
        "GCL_T1",
        "GCL_T2",
        "GCL_S1",
        "GCL_S2",
        "V1",
        "V2",
        "density 6mm",
        "injections_past_12_months",
        "post pole",
    ]
    table = EYES.assign(**dict.fromkeys(names, NOISE[:, 0]))
    assert set(names) <= set(made.checked(table).results.predictors)


@pytest.mark.parametrize(
    ("rule", "columns"),
    [
        (lambda t: t["b"] - t["a"] >= 5, {"a", "b"}),
        (lambda t: t["b"] / t["a"] ** 2 > 1 / 60, {"a", "b"}),
        (lambda t: (t["a"] - t["b"]).abs() > 10, {"a", "b"}),
        (lambda t: t["a"] + t["b"] + t["c"] > 180, {"a", "b", "c"}),
        (lambda t: (t["a"] > 55) & (t["sex"] == "F"), {"a", "sex"}),
    ],
)
def test_a_label_that_a_few_columns_determine_fails(rule, columns):
    table = EYES.assign(**dict(zip("abc", NOISE.T, strict=True)))
    results = made.checked(table.assign(label=rule(table))).results
    assert [set(one.items[0]) for one in results.findings if one.code == "label-leak"] == [columns]
    assert results.verdict == "fail"


@pytest.mark.parametrize("seed", range(4))
def test_strong_honest_predictors_are_no_leak(seed):
    findings = made.checked(made.eyes(30, signal=2.5, seed=seed)).results.findings
    assert not [one for one in findings if one.code == "label-leak" and len(one.items[0]) > 1]


NAMES = [f"Synth{a}{b}" for a in "abcdefghij" for b in "abcdefghij"]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("Surname", np.repeat(NAMES[:5] * 20, 2)),
        ("tag", np.repeat(NAMES[:50] * 2, 2)),
        ("surgeon", np.repeat(NAMES[:2] * 50, 2)),
        ("contact", [f"{name}@example.org" for name in NAMES[:4]] * 50),
        ("other", [f"Came with her daughter {name} today" for name in NAMES[:5]] + [""] * 195),
    ],
)
def test_names_reach_no_file_of_a_run(column, values):
    done = made.command("train", EYES.assign(**{column: values}), "--model", "lr", "--folds", "1")
    assert done.results.predictors == PREDICTORS
    assert not [path for path in done.folder.rglob("*.*") if b"syntha" in path.read_bytes().lower()]
    assert "cannot be learned from" in made.command("check", "table.csv", "--predictor", column).stderr


def test_a_name_that_is_the_patient_is_not_shown():
    table = EYES.drop(columns="patient").assign(name=np.repeat(NAMES, 2))
    table.loc[0, "label"] = ""
    done = made.command("train", table, "--model", "lr")
    assert made.tested(done).patients == 100
    assert "Syntha" not in (done.folder / "report.html").read_text() + (done.folder / "results.json").read_text()
    assert "could identify" in made.command("check", EYES.assign(Surname=table["name"]), "--describe", "Surname").stderr


@pytest.mark.parametrize(
    ("column", "parts", "options"),
    [
        ("recommended_split", ("train", "test"), []),
        ("cohort", ("Training set", "Test set"), []),
        ("is_test", (0, 1), []),
        ("part", ("train", "test"), ["--split", "part"]),
    ],
)
def test_the_users_split_is_known_by_its_values(column, parts, options):
    table = EYES.assign(**{column: np.repeat(parts, [140, 60])}, clinical_site=["North", "South"] * 100)
    done = made.command("train", table, "--model", "lr", *options)
    assert made.tested(done).n == 60 and "site" in made.tested(done).subgroups
    assert done.results.predictors == PREDICTORS


def test_two_splits_and_a_repeated_option_are_asked_about():
    table = EYES.assign(a=np.repeat(["train", "test"], [140, 60]), b=np.repeat(["test", "train"], [40, 160]))
    done = made.settled(made.command("check", table), 1)
    assert done.results.census["test"]["Patients"] == 20 and done.results.predictors == PREDICTORS
    stop = made.command("check", EYES, "--label", "label", "--label", "sex")
    assert made.settled(stop, 1).results.classes == ["F", "M"]


@pytest.mark.parametrize(
    ("column", "code", "options"),
    [
        ("rnfl", -999, []),
        ("rnfl", 9999, []),
        ("iop", 99, []),
        ("density", -1, []),
        ("age", 888, []),
        ("age", -9, []),
        ("age", "not done", []),
        ("age", 0, ["--missing", "0"]),
    ],
)
def test_a_code_gives_the_blank_files_model_in_training_and_in_use(column, code, options):
    gaps = EYES.index % 9 == 0
    coded = EYES.astype({column: object}).assign(**{column: EYES[column].astype(object).mask(gaps, code)})
    blank = EYES.assign(**{column: EYES[column].mask(gaps)})
    (expected, _), (found, done) = probabilities(blank), probabilities(coded, *options)
    np.testing.assert_allclose(found, expected)
    assert isinstance(code, str) or options or f"{column!r}: {code} read as a code" in done.stderr
    run = amsler.load(done.folder)
    assert run.predict(coded[:1])["p_sick"][0] == run.predict(blank[:1])["p_sick"][0]


@pytest.mark.parametrize("code", [-9, -1, 999])
def test_a_code_near_or_inside_a_wide_range(code):
    table = EYES.assign(size=np.where(EYES.index % 15, np.linspace(80, 1400, 200).round(), code))
    assert f"'size': {code} read as a code for a missing value, in 14 cells" in made.checked(table).stderr


def test_a_code_that_training_never_met_and_numbers_that_are_no_code():
    table = EYES.assign(age=EYES["age"].mask(EYES.index < 2, 99), VF=np.arange(200) % 35 - 1)
    _, done = probabilities(table)
    assert "read as a code" not in done.stderr
    answers = amsler.load(done.folder).predict(pd.concat([table[:1]] * 2).assign(rnfl=[-999, np.nan]))
    assert answers["p_sick"].nunique() == 1
    assert "code" not in made.checked(EYES.fillna(999), "--as-typed", "iop").stderr


@pytest.mark.parametrize(("labels", "code"), [(SICK, 9), (SICK, -99), (SICK + 1, -1), (EYES["label"], "Unknown")])
def test_a_code_among_the_labels_is_no_class(labels, code):
    results = made.checked(EYES.assign(label=labels.astype(object).mask(EYES.index < 10, code))).results
    assert len(results.classes) == 2 and len(results.findings[0].items) == 10


def test_minus_one_beside_zero_and_one_is_asked_about():
    stop = made.command("check", EYES.assign(label=SICK.mask(EYES.index < 10, -1)))
    assert made.settled(stop, 1).results.classes == ["0", "1"]
    assert len(made.checked(EYES.assign(label=np.arange(200) // 2 % 3 - 1)).results.classes) == 3


@pytest.mark.parametrize(("column", "value"), [("rnfl", 950), ("rnfl", 0.095), ("age", 160), ("iop", 1e300)])
def test_an_absurd_value_is_named_and_moves_nothing(column, value):
    slipped, blank = (EYES.assign(**{column: EYES[column].mask(EYES.index == 7, one)}) for one in (value, np.nan))
    (expected, _), (found, done) = probabilities(blank), probabilities(slipped)
    np.testing.assert_allclose(found, expected)
    assert f"Column {column!r} has implausible values" in done.stderr and "in row 9" in done.stderr


LINES = np.array([10, 16, 20, 25, 40, 50, 80, 100, 200])[(RANDOM.integers(5, size=200) + 4 * NEARLY)]
LOGMAR = np.log10(LINES / 20)
ACUITIES = {
    "feet": [f"20/{line}" for line in LINES],
    "metres": [f"6/{line * 0.3:g}" for line in LINES],
    "decimal": 20 / LINES,
    "logMAR": LOGMAR,
    "stated": [f"{value:.8f} logMAR" for value in LOGMAR],
}
# The logMAR that the R package eye gives for each
LOW_VISION = {"CF": 1.9, "hm": 2.3, "PL": 2.7, "NLP": 3.0, "20/40+2": 0.26103, "3/60": 1.30103, "35 letters": 1.0}


@pytest.mark.parametrize("notation", ACUITIES)
def test_visual_acuity_in_any_notation_gives_the_logmar_model(notation):
    cells = [*LOW_VISION, *ACUITIES[notation][len(LOW_VISION) :]]
    expected, _ = probabilities(EYES.assign(BCVA=[*LOW_VISION.values(), *LOGMAR[len(LOW_VISION) :]]))
    found, done = probabilities(EYES.assign(BCVA=cells))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    run = amsler.load(done.folder)
    answers = [run.predict(EYES.assign(BCVA=other))["p_sick"] for other in ACUITIES.values()]
    np.testing.assert_allclose(answers, [answers[0]] * len(answers), atol=1e-5)


@pytest.mark.parametrize(("trained", "same"), [(20 / LINES, 0.1), (LOGMAR, 1.0), ((85 - 50 * LOGMAR).round(), 35)])
def test_a_model_of_plain_numbers_takes_other_notations_on_its_own_scale(trained, same):
    run = amsler.load(probabilities(EYES.assign(VA=trained))[1].folder)
    assert run.predict(EYES[:1].assign(VA="6/60"))["p_sick"][0] == approx(
        run.predict(EYES[:1].assign(VA=same))["p_sick"][0]
    )


def test_acuities_that_could_be_on_two_scales_are_asked_about():
    table = EYES.assign(VA=["CF", *RANDOM.choice([0.1, 0.2, 0.3, 0.5, 0.8, 1.0], 199)])
    assert "as decimal acuities" in made.settled(made.command("check", table), 1).stderr
    stop = made.command("check", EYES.assign(VA=["06-Sep", *ACUITIES["metres"][1:]]))
    assert "row 2, column 'VA': '06-Sep' is not a visual acuity" in stop.stderr


@pytest.mark.parametrize(("name", "write"), [("t.sav", pyreadstat.write_sav), ("t.dta", pyreadstat.write_dta)])
def test_spss_and_stata_files_with_their_labels(name, write):
    coded = EYES.assign(label=SICK + 1, iop=EYES["iop"].fillna(0)).astype(
        {"patient": object, "eye": object, "sex": object}
    )
    write(coded, name, variable_value_labels={"label": {1: "healthy", 2: "sick"}, "iop": {0: "not measured"}})
    found, done = probabilities(name)
    np.testing.assert_allclose(found, probabilities(EYES)[0])
    assert done.results.positive == "sick"
    Path(name).write_bytes(b"no such file")
    assert "cannot be opened" in made.command("check", name).stderr


def test_um_is_a_micrometre():
    _, done = probabilities(EYES.rename(columns={"rnfl": "RNFL [µm]"}), "--predictor", "RNFL [um]")
    assert done.results.predictors == ["RNFL [µm]"]
    assert len(amsler.load(done.folder).predict(EYES.rename(columns={"rnfl": "rnfl [um]"}))) == 200


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("HC", "DR"),
        ("Sano", "Glaucoma"),
        ("正常", "DME"),
        ("Normal", "Non-exudative AMD"),
        ("Control", "Normal tension glaucoma"),
        ("No DR", "Non-proliferative DR"),
        ("nonprogressor", "Progressor"),
        ("DM without DR", "DM with DR"),
        ("typical", "case"),
        ("0 - Normal", "1 - Drusen"),
        ("SRF-", "SRF+"),
        ("inactive", "active"),
    ],
)
def test_the_names_tell_the_positive_class(negative, positive):
    done = made.checked(EYES.assign(label=np.where(SICK, positive, negative)))
    assert done.results.positive == positive and "do not tell" not in done.stderr


@pytest.mark.parametrize("classes", [("CNV", "DME"), (1, 2), ("Non-proliferative DR", "DME")])
def test_where_they_do_not_the_run_says_whose_sensitivity_it_is(classes):
    table = EYES.assign(label=np.where(SICK, *classes))
    done = made.command("train", table, "--model", "lr", "--folds", "1")
    assert "do not tell" in done.stderr and f"for {done.results.positive}\n" in done.stdout
    assert f"Share of {done.results.positive} that was found" in (done.folder / "report.html").read_text()
    stop = made.command("train", table, "--model", "lr", "--folds", "1", "--sensitivity", "0.9")
    assert made.settled(stop, 1).results.positive != done.results.positive
