"""Who is the patient, and which rows are cases? Through the commands, on synthetic files."""

from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest

import amsler

pytestmark = pytest.mark.usefixtures("no_figures")

VISITS = made.visits()
SECTORS = [f"sector{number}" for number in range(4)]


def named(form, column="Name"):
    rows = VISITS.assign(eye=np.where(VISITS["number"] > 3, "OS", "OD")).to_dict("records")
    return VISITS.drop(columns=["patient", "number"]).assign(**{column: [form.format(**row) for row in rows]})


@pytest.mark.parametrize(
    ("form", "column"),
    [
        ("h{patient:x}", "anon_id"),
        ("{patient}", "pseudonym"),
        ("{patient}", "ID_paciente"),
        ("K{patient}", "código"),
        ("{patient}_{eye}_{number}", "Name"),
        ("{patient}{eye}{number}", "ID"),
        ("{eye}-{patient}-{number}", "scan_id"),
        ("P{patient} {eye} {number}.png", "filename"),
        ("sub-{patient}_ses-{number}", "scan"),
        ("P{patient}_2021-03-0{number}", "patient"),
        ("P{patient}_{number}", "patient_id"),
        ("site1-{patient}-{number}-{eye}", "id"),
        ("DME-{patient}-{number}.jpeg", "image"),
    ],
)
def test_the_patient_is_found_under_any_name_and_inside_a_scans(form, column):
    done = made.checked(named(form, column))
    assert (made.patients(done), done.results.predictors) == (40, SECTORS)


def test_a_chance_label_scores_as_chance():
    auc = made.tested(made.command("train", named("h{patient:x}", "anon_id"), "--model", "rf")).metrics["auc"]
    assert auc.low < 0.5 and auc.value < 0.7


@pytest.mark.parametrize("finer", ["id", "eye_id", "study_id", "case_id"])
def test_of_several_ids_the_one_that_joins_most_rows_wins(finer):
    table = named("{patient}", "anon_id")
    table.insert(0, finer, np.arange(len(table)) // (3 if finer == "eye_id" else 1))
    assert made.patients(made.checked(table.assign(device_id=np.arange(len(table)) % 8))) == 40


@pytest.mark.parametrize("column", ["Surname", "scan_id", "shelf_id", "months"])
def test_what_patients_share_by_chance_does_not_join_them(column):
    shared = np.random.default_rng(0).integers(8 if column == "shelf_id" else 40, size=100).repeat(2)
    table = made.eyes(100).drop(columns="eye").assign(**{column: shared})
    table["label"] = np.random.default_rng(1).permutation(table["label"][::2]).repeat(2)
    done = made.checked(table)
    assert made.patients(done) == 100 and ("months" in done.results.predictors) == (column == "months")


def test_ids_that_disagree_are_asked_about():
    table = named("{patient}", "patient_id").assign(subject=np.arange(240) % 30)
    assert made.patients(made.settled(made.command("check", table))) == 40


def test_a_number_that_may_be_an_id_is_asked_about():
    stop = made.command("check", named("{patient}", "NHC"))
    assert "'NHC'" in stop.stderr and made.patients(made.settled(stop)) == 40
    assert made.patients(made.settled(made.command("check", named("{patient}", "NHC")), 1)) == 240


@pytest.mark.parametrize(("form", "sites"), [("{:02}-{:03}", 12), ("H{}-L{:04}", 4)])
def test_patients_numbered_within_sites_stay_apart(form, sites):
    table = made.eyes(120)[::2].assign(patient=[form.format(one % sites, one // sites) for one in range(120)])
    table["label"] = np.random.default_rng(0).permutation(table["label"])
    assert made.patients(made.checked(table)) == 120


def test_a_pattern_overrides_the_guess():
    table = named("{patient}_{eye}_{number}")
    assert made.patients(made.checked(table, "--patient-pattern", "(.*)_")) == 80
    assert "one pair of brackets" in made.command("check", table, "--patient-pattern", "x").stderr


@pytest.mark.parametrize("form", ["{c}/{p}_OD_{n}.png", "{c}/P{p}-{n}.png", "{c}/{p}_visit{n}/a.png"])
def test_the_patient_inside_the_names_of_files_and_folders(form):
    paths = [form.format(c="ab"[p % 2], p=100 + p, n=n) for p in range(8) for n in (1, 2)]
    assert made.patients(made.checked(made.scans("scans", paths))) == 8


def test_columns_beside_a_list_of_scans_are_named():
    paths = [f"{p}_OD_{n}.png" for p in range(100, 108) for n in (1, 2)]
    made.scans(".", paths)
    table = pd.DataFrame({"path": paths, "label": np.arange(16) // 2 % 2, "age": 60, "HbA1c": 7})
    done = made.checked(table)
    assert made.patients(done) == 8 and "Not used (the model reads the scans alone): 'age', 'HbA1c'" in done.stderr
    assert "takes no --predictor" in made.command("train", table, "--predictor", "age").stderr


def test_a_known_patients_later_scan_is_no_external_case():
    run = made.command("train", named("P{patient}_{number}"), "--model", "lr").folder
    later = made.visits(30, 1, seed=1).drop(columns="number")
    later["Name"] = [f"P{number}_9" for number in range(3035, 3065)]
    results = made.command("evaluate", later.drop(columns="patient"), "--run", run).results
    assert results.models["lr"].splits["external"].n == 25


@pytest.mark.parametrize(("column", "options"), [("visit", []), ("week", []), ("round", ["--visit", "round"])])
def test_the_visit_is_no_predictor(column, options):
    done = made.checked(VISITS.rename(columns={"number": column}), *options)
    assert done.results.predictors == SECTORS and f"visit {column!r}" in done.stderr


@pytest.mark.parametrize("names", [["patient", None], [None, "visit"]])
def test_a_partly_named_index_keeps_its_patients(names):
    frame = VISITS.set_index(["patient", "number"]).rename_axis(names)
    assert amsler.check(frame).results.census["development"]["Patients"] == 40


EYES = made.eyes(40)


def same_scores(table, expected, *options):
    done = made.command("train", table, "--model", "lr", *options)
    clean = made.command("train", expected, "--model", "lr")
    assert sorted(done.results.predictors) == sorted(clean.results.predictors)
    assert made.tested(done).metrics["auc"].value == pytest.approx(made.tested(clean).metrics["auc"].value, abs=1e-4)
    assert (made.tested(done).n, made.tested(done).patients) == (made.tested(clean).n, made.tested(clean).patients)
    return done


def redcap(**columns):
    """A row for each record, then a repeat row for each eye."""
    first = EYES.drop_duplicates("patient")[["patient", "label", "age", "sex"]].assign(baseline_complete=2)
    repeats = EYES.drop(columns=["label", "age", "sex"]).assign(**columns)
    return pd.concat([first, repeats]).sort_values("patient", kind="stable").rename(columns={"patient": "record"})


@pytest.mark.parametrize(
    "names", [("redcap_repeat_instrument", "redcap_repeat_instance"), ("Repeat Instrument", "Repeat Instance")]
)
def test_a_redcap_records_values_belong_to_its_repeat_rows(names):
    table = redcap(**dict(zip(names, ["oct", [1, 2] * 40], strict=True)))
    assert "40 rows of other forms were joined" in same_scores(table, EYES).stderr


def test_another_repeating_form_is_counted():
    table = redcap(redcap_repeat_instrument="oct", redcap_repeat_instance=[1, 2] * 40)
    drugs = {"record": "P000", "redcap_repeat_instrument": "drugs", "redcap_repeat_instance": [1, 2], "drug": "x"}
    done = same_scores(pd.concat([table, pd.DataFrame(drugs)]), EYES)
    assert "Skipped 2 rows" in done.stderr and "repeating form 'drugs'" in done.stderr


def test_redcap_events_share_the_enrolment_but_no_later_value():
    table = redcap(redcap_event_name=["visit_1", "visit_2"] * 40).fillna({"redcap_event_name": "enrolment"})
    same_scores(table, EYES)
    late = table.assign(crt=np.where(table["redcap_event_name"] == "visit_2", 250 + np.arange(120), np.nan))
    assert made.checked(late).results.run.empty_share > 0.5 / 6


@pytest.mark.parametrize(
    ("form", "sides"), [("{}_{}", ("OD", "OS")), ("{1} {0}", ("Right eye", "Left eye")), ("{} ({})", ("R", "L"))]
)
def test_both_eyes_in_a_row_become_two_rows(form, sides):
    wide = EYES.pivot(index=["patient", "age", "sex"], columns="eye")
    wide.columns = [form.format(name, sides[eye == "OS"]) for name, eye in wide.columns]
    run = amsler.load(same_scores(wide.reset_index(), EYES, "--label", "label").folder)
    answers = run.predict(wide.reset_index())
    assert answers["p_sick"].tolist() == pytest.approx(run.predict(EYES)["p_sick"].tolist())
    assert answers["eye"].tolist() == ["OD", "OS"] * 40
    assert made.patients(made.checked(wide.reset_index().drop(columns="patient"))) == 40
    one_eye = made.checked(wide.reset_index(), "--label", form.format("label", sides[0])).results
    assert one_eye.samples == 40 and form.format("label", sides[1]) not in one_eye.predictors


TEXT = EYES.drop(columns=["eye", "sex"]).to_csv(index=False)
NUMBERS = EYES[["rnfl", "density", "iop", "age"]]


def summary(title, values, digits=2):
    return f"{title},,{','.join(values.round(digits).astype(str))}\n"


@pytest.mark.parametrize(
    "rows",
    [
        [summary("Mean", NUMBERS.mean()), summary("SD", NUMBERS.std()), summary("N", NUMBERS.count())],
        [summary("Mittelwert", NUMBERS.mean()), summary("Höchstwert", NUMBERS.max())],
        [summary("", NUMBERS.sum()), summary("Median", NUMBERS.median(), 1), "From the first visit\n"],
    ],
)
def test_summaries_are_skipped_counted_and_named_in_every_command(rows):
    Path("t.csv").write_text(TEXT + "".join(rows))
    trained = made.command("train", "t.csv", "--model", "lr")
    predicted = made.cli("predict", trained.folder, "t.csv", "--out", "answers.csv")
    checked = made.checked("t.csv")
    assert len(pd.read_csv("answers.csv")) == made.tested(trained).n == checked.results.samples == 80
    for done in (trained, predicted, checked):
        assert f"Skipped {len(rows)} rows" in done.output and "row 82 (" in done.output
    assert f"also skipped {len(rows)} rows" in (trained.folder / "methods.txt").read_text()


def test_a_summary_between_the_groups_is_skipped():
    groups = [part.drop(columns=["eye", "sex"]) for _, part in EYES.groupby("label")]
    body = [one.to_csv(index=False, header=False) + summary("Mean", one[list(NUMBERS)].mean()) for one in groups]
    Path("t.csv").write_text(TEXT.partition("\n")[0] + "\n" + "".join(body))
    assert made.checked("t.csv").results.samples == 80


@pytest.mark.parametrize("first", ["SD", "Max", "Mean", "N", "Total"])
def test_rows_that_are_only_called_like_a_summary_are_cases(first):
    table = EYES[list(NUMBERS)].round().assign(label=np.arange(80) % 2)
    for cells in (["SS"] * 40 + [first] * 40, ["SS"] * 79 + [first]):
        assert made.checked(pd.concat([pd.Series(cells, name="device"), table], axis=1)).results.samples == 80


def test_three_header_rows():
    frame = EYES.set_index("patient")[["label", "age", "rnfl", "density"]].rename_axis("ID")
    frame.columns = pd.MultiIndex.from_tuples([("label", "label"), ("age", "age"), ("OCT", "S"), ("OCT", "I")])
    frame.to_excel("t.xlsx")
    done = made.checked("t.xlsx")
    assert (done.results.samples, made.patients(done), done.results.predictors) == (80, 40, ["age", "OCT S", "OCT I"])


def test_trailing_commas_cost_no_memory_and_a_title_hides_no_size():
    header, body = TEXT.split("\n", 1)
    Path("t.csv").write_text(f"{header}\n{body * 100}".replace("\nP003", "," * 15_000 + "\nP003", 1))
    assert made.checked("t.csv").results.samples == 8_000
    Path("t.csv").write_text(f"{header}\n{body * 100}{',' * 15_000}x\n")
    assert "limits" in made.command("check", "t.csv").stderr
    Path("t.csv").write_text("A title\n" + ("1," * 21_000 + "1\n") * 5)
    assert "limits" in made.command("check", "t.csv").stderr
