"""Tables as people save them."""

from pathlib import Path

import made
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amsler import InputError
from amsler.io import spreadsheets
from amsler.io.tables import read_table
from amsler.outcomes import positive_class

CLEAN = made.eyes(12)
TEXT = CLEAN.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)


def saved(text, name="t.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)


def column(*cells, others="1.5"):
    table = read_table(saved("x;y\n" + "".join(f"{cell};{others}\n" for cell in cells)))
    return table.numbers("x").tolist()


FORMS = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "byte-order mark and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "Excel's separator hint": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "title": "Glaucoma study, 2026\n\n" + TEXT,
    "padded title and note": "Study,,,,,,,\nExported:,today,,,,,,\n,,,,,,,\n" + TEXT,
    "empty rows and columns": "".join(f",{line},,\n\n" for line in TEXT.splitlines()),
    "rule under the header": HEADER + "\n,,,-,-,-,-,\n" + BODY,
    "remarks": CLEAN.assign(Remarks=["recheck", ""] * 12).to_csv(index=False),
    "spaces": TEXT.replace(",", " , "),
    "footer": TEXT + "Mean,,,99,50,16,60,\n\nValues from the first visit\n",
    "repeated header": TEXT.replace("P006,OD", HEADER + "\nP006,OD"),
    "index column": CLEAN.to_csv(),
    "percent": CLEAN.assign(density=CLEAN["density"].astype(str) + "%").to_csv(index=False),
    "units": CLEAN.assign(rnfl=CLEAN["rnfl"].astype(str) + " µm").to_csv(index=False),
    "spellings": TEXT.replace("sick", "SICK ", 2).replace("P001", "p001", 1).replace(",F\n", ",f\n", 3),
    **{f"missing as {mark}": CLEAN.to_csv(index=False, na_rep=mark) for mark in ("/", "n/a", "NA", "-", "#N/A", "?")},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_the_clean_files_cohort(form):
    clean, messy = made.cohort(CLEAN), made.cohort(saved(FORMS[form]))
    assert messy.dataset.table.columns == clean.dataset.table.columns
    np.testing.assert_array_equal(messy.dataset.table.numbers, CLEAN[["rnfl", "density", "iop", "age"]])
    np.testing.assert_array_equal(messy.dataset.table.categories, clean.dataset.table.categories)
    assert messy.samples["label"].tolist() == CLEAN["label"].tolist()
    assert messy.samples["patient"].nunique() == 12


@pytest.mark.parametrize("row", ["SD-OCT,70,1", "SD-104,70,1", "SD 7,70,0", "Min Li,70,1", "Max,70,sick", "MAX-2,70,"])
def test_a_last_row_that_only_starts_like_a_summary_is_kept(row):
    assert len(read_table(saved(f"id,rnfl,label\nA,90,0\nB,80,1\n{row}\n"))) == 3


@pytest.mark.parametrize("title", ["Total:", "Grand total", "Mean ± SD", "Median (IQR)", "Std. dev.", "Mean (n = 2)"])
def test_a_summary_row_is_passed_over(title):
    assert len(read_table(saved(f"id,rnfl,label\nA,90,0\nB,80,1\n{title},85,NA\n"))) == 2


def test_workbook_with_merged_headers_and_patients():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Eyes")
    for row in (["Patient", "Label", "RNFL", None], [None, None, "S", "I"], [7, "a", 1.234, 2], [None, "b", 3, "/"]):
        sheet.append(row)
    for cells in ("A1:A2", "B1:B2", "C1:D1", "A3:A4"):
        sheet.merge_cells(cells)
    book.save("t.xlsx")
    read = made.cohort("t.xlsx", sheet="eyes")
    assert read.dataset.table.columns.numeric == ["RNFL S", "RNFL I"]
    np.testing.assert_array_equal(read.dataset.table.numbers, [[1.234, 2], [3, np.nan]])
    assert read.samples["patient"].tolist() == ["7", "7"]
    with pytest.raises(InputError, match=r"no sheet 'x'.*'Eyes'"):
        made.cohort("t.xlsx", sheet="x")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("id,label,RNFL,,IOP\n,,S,I,\n1,a,2,3,4\n2,b,2,3,4\n", ["id", "label", "RNFL S", "RNFL I", "IOP"]),
        (",,RNFL,,GCC,\nid,label,S,I,S,I\n1,a,2,3,4,5\n", ["id", "label", "RNFL S", "RNFL I", "GCC S", "GCC I"]),
        ("label,RNFL,IOP\n,µm,mmHg\na,2,3\nb,2,3\n", ["label", "RNFL µm", "IOP mmHg"]),
        ('label,"RNFL [µm], inferior",x,x\na,1,2,3\n', ["label", "RNFL [µm], inferior", "x", "x (2)"]),
    ],
)
def test_headers(text, names):
    assert list(read_table(saved(text)).columns) == names


def test_the_clinicians_workbook_opens_as_it_is(real):
    read = made.cohort(real / "tables/VF_and_clinical_information.xlsx", label="Progression Status PLR2")
    assert (len(read.samples), read.samples["patient"].nunique()) == (263, 144)
    assert {"OCT RNFL thickness Mean", "VF 60"} <= set(read.dataset.table.columns.numeric)


@pytest.mark.parametrize(
    ("cells", "others", "values"),
    [
        (["1,234", "0,5"], "1", [1.234, 0.5]),
        (["1,234", "999"], "1.5", [1234, 999]),
        (["1,234", "999"], "1,5", [1.234, 999]),
        (["1.234", "999"], "1,5", [1234, 999]),
        (["1.234,5", "1 234,5"], "1", [1234.5, 1234.5]),
        (["(1.5)", "2.5-", "\uff13"], "1", [-1.5, -2.5, 3]),
        (["−1.5", "+2", "1e-3", ".5"], "1", [-1.5, 2, 0.001, 0.5]),
    ],
)
def test_numbers(cells, others, values):
    assert column(*cells, others=others) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace(str(CLEAN["rnfl"][3]), "high"), "row 5, column 'rnfl': 'high' is not a number"),
        (TEXT.replace(str(CLEAN["rnfl"][0]), "<5"), "row 2, column 'rnfl': '<5'"),
        (TEXT.replace(str(CLEAN["rnfl"][3]), "inf"), "row 5, column 'rnfl': 'inf'"),
        ('label,x\na,"1,234"\nb,5\n', "row 2, column 'x': '1,234' could be 1.234 or 1234"),
        ("label,x\na,1 mm\nb,5 µm\n", "mixes units"),
        (TEXT.replace("P002,OD", "P002,OD,extra"), "row 6: more cells"),
        (TEXT.replace("P002,OD", '"P002,OD'), "row 6: a quotation mark"),
        (TEXT.replace("P002,OS", ",OS"), "row 7, column 'patient': the cell is empty"),
        (TEXT.replace("label", "thing"), "no obvious label column.*--label"),
        (TEXT.replace("label", "class").replace("sex", "diagnosis"), "could be any of 'class', 'diagnosis'"),
        (TEXT.replace("healthy", "sick"), "at least two classes"),
        (HEADER, "no rows"),
        ("", "is empty"),
    ],
)
def test_bad_tables_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        made.cohort(saved(text))


def test_another_encoding_is_not_guessed():
    with pytest.raises(InputError, match=r"line 1.*not UTF-8"):
        read_table(saved("label,µm\na,1\n", encoding="cp1252"))


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="limits"):
        read_table(saved(",".join(["x"] * (spreadsheets.MAX_COLUMNS + 1)) + "\n1,2"))


def test_none_and_na_are_classes_and_leading_zeros_tell_patients_apart():
    read = made.cohort(saved("patient,label,x\n007,None,1\n7,NA,2\n8,,3\n9,n/a,4\n"))
    assert list(read.classes) == ["NA", "None"]
    assert read.samples["patient"].tolist() == ["007", "7"]
    assert read.findings[0].items == [["8"], ["9"]]


def test_na_among_numeric_labels_is_missing():
    assert list(made.cohort(saved("label,x\n0,1\n1.0,2\n1,3\nNA,3\n1,3\n")).classes) == ["0", "1"]


def test_ids_row_numbers_and_dates_are_no_features():
    rows = np.arange(len(CLEAN))
    extra = {"n": rows + 1, "ScanID": rows * 7 % 50, "seen": "2024-01-05", "code": [f"x{i}" for i in rows]}
    assert made.cohort(CLEAN.assign(**extra)).dataset.table.columns == made.cohort(CLEAN).dataset.table.columns


def test_a_thickness_called_center_is_no_site():
    assert "Center" in made.cohort(CLEAN.assign(Center=CLEAN["age"] + 200)).dataset.table.columns.numeric


def test_an_ignored_id_still_groups():
    assert made.cohort(CLEAN, ignore="patient").samples["patient"].nunique() == 12


@pytest.mark.parametrize(
    ("classes", "positive"),
    [(["0", "1"], "1"), (["glaucoma", "normal"], "glaucoma"), (["DON", "non-DON"], "DON"), (["a", "b"], "b")],
)
def test_positive_class(classes, positive):
    assert positive_class(classes) == positive


@given(st.lists(st.text("=+-@'a1(", min_size=1, max_size=5), min_size=1, max_size=5))
def test_written_text_is_inert_and_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "inert.csv"
    spreadsheets.write_csv(pd.DataFrame({"=name": cells, "x": 1}), path)
    assert not any(line.startswith(("=a", "=n", "+a", "-a", "@a", "=1")) for line in path.read_text().splitlines())
    assert [row[0] for row in spreadsheets.read_csv(path)] == ["=name", *cells]
