"""Do the rules that read a table leave honest ones alone, and find labels that columns determine?

Both kinds of table are synthetic.

usage: python benchmarks/clean_tables.py [TABLES [FIRST_SEED]]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from amsler import InputError
from amsler.audit.data import audit_content
from amsler.config import Data, ReadOptions
from amsler.data.cohort import Cohort, read_cohort
from amsler.data.imaging.cache import MemoryCache
from amsler.data.imaging.reader import ScanReader

# name: (mean, standard deviation, decimals). Some names are near to those that the rules look for.
MEASUREMENTS = {
    "RNFL [µm]": (95, 12, 0),
    "GCC": (92, 9, 1),
    "CST": (290, 60, 0),
    "IOP": (17, 4, 0),
    "MD": (-3, 4, 2),
    "axial_length": (23.6, 1.1, 2),
    "spherical equivalent": (-0.5, 2.5, 2),
    "vessel density %": (48, 4, 1),
    "FAZ area mm2": (0.3, 0.1, 3),
    "VA_letters": (68, 12, 0),
    "BCVA logMAR": (0.3, 0.25, 2),
    "VA_baseline": (60, 12, 0),
    "Center": (255, 25, 0),
    "OS thickness": (32, 4, 1),
    "density 3mm": (46, 3, 1),
    "posterior pole": (290, 15, 0),
    "signal strength": (8, 1, 0),
    "hole size": (450, 160, 0),
    "CDR": (0.5, 0.15, 1),
    "systolic BP": (130, 15, 0),
}
SKEWED = ("duration_years", "triglycerides", "lesion area", "injections in past 12 months", "CRP")
CATEGORIES = {
    "sex": ["F", "M"],
    "smoking_status": ["never", "former", "current"],
    "lens status": ["phakic", "pseudophakic"],
    "device": ["SD", "SS"],
    "ethnicity": ["Asian", "Black", "Mixed", "White", "Other", "Unknown"],
    "family history of glaucoma": ["yes", "no"],
    "heart_disease": [0, 1],
    "age_group": ["<50", "50-69", "70+"],
    "scan quality": ["valid", "borderline"],
    "drug_name": ["aflibercept", "ranibizumab", "faricimab"],
    "cataract grade": [0, 1, 2, 3, 4],
    "lesion site": ["subfoveal", "juxtafoveal", "extrafoveal"],
}
OUTCOMES = {
    "diagnosis": ["normal", "glaucoma"],
    "label": [0, 1],
    "group": ["HC", "NPDR", "PDR"],
    "disease": ["no", "yes"],
    "outcome": ["stable", "progressed"],
    "class": [1, 2, 3, 4],
}
IDS = {"patient_id": "P{:03}", "Subject": "{}", "ID": "{}", "record_id": "{}", "MRN": "{:07}", "study_id": "S-{:04}"}


def clean_table(seed: int) -> tuple[pd.DataFrame, list[str], int]:
    """A table, its predictors, and its number of patients."""
    random = np.random.default_rng(seed)
    patients = int(np.exp(random.uniform(np.log(30), np.log(1500))))
    eyes, visits = [(1, 1), (1, 1), (2, 1), (2, 3), (1, 4)][random.integers(5)]
    patient = np.repeat(np.arange(patients), eyes * visits)
    label_name = random.choice(list(OUTCOMES))
    classes = OUTCOMES[label_name]
    truth = random.choice(len(classes), patients, p=random.dirichlet([8] * len(classes)))[patient]
    shared = random.normal(size=patients)[patient] * random.uniform(0, 1.5)  # measurements move together

    def scores(effect: float) -> np.ndarray:
        own = random.normal(size=patients)[patient] + 0.6 * random.normal(size=len(patient)) + shared
        return own / own.std() + effect * truth / (len(classes) - 1)

    def some(names: object, most: int) -> list[str]:
        return random.choice(list(names), random.integers(most + 1), replace=False).tolist()

    strongest = random.choice([0, 1, 2, 2.5])  # in standard deviations
    columns = {"age": random.integers(20, 95, patients)[patient]}
    for name in dict.fromkeys(["GCC", *some(MEASUREMENTS, 12)]):
        mean, deviation, decimals = MEASUREMENTS[name]
        columns[name] = (mean + deviation * scores(strongest * random.uniform(-1, 1))).round(decimals)
    for name in some(SKEWED, 3):
        columns[name] = (5 * np.exp(random.uniform(0.3, 1.2) * scores(0.3))).round(random.integers(2))
    for sector in range(random.choice([0, 0, 0, 8, 60, 300])):
        columns[f"ONL_{'SNIT'[sector % 4]}{sector // 4 + 1}"] = (70 + 8 * scores(strongest / 3)).round()
    for name in some(CATEGORIES, 5):
        columns[name] = random.choice(CATEGORIES[name], patients)[patient]
    table = pd.DataFrame(columns)
    table = table.mask(random.random(table.shape) < random.choice([0, 0, 0.02, 0.15]))
    predictors = list(table)

    table[label_name] = np.array(classes)[truth]
    if eyes * visits > 1 or random.random() < 0.7:
        name = random.choice(list(IDS))
        form = IDS[name]
        if random.random() < 0.15:  # numbered within each of up to 15 sites
            sites = random.integers(2, 16)
            table[name] = [f"{one % sites + 1:02}-{one // sites + 1:03}" for one in patient]
        else:
            table[name] = [form.format(one + 1) for one in patient]
    if eyes == 2:
        table["eye"] = np.tile(np.repeat(["OD", "OS"], visits), patients)
    if visits > 1:
        table["visit"] = np.arange(len(table)) % visits + 1
    if random.random() < 0.3:
        table = table.sort_values(label_name, kind="stable")
    return table[random.permutation(list(table))], predictors, patients


def read(data: Data) -> Cohort:
    return read_cohort(data, [], ReadOptions(), ScanReader(MemoryCache()))


def faults(seed: int, folder: Path) -> dict[str, str]:
    table, predictors, patients = clean_table(seed)
    table.to_csv(path := folder / "clean.csv", index=False)
    try:
        cohort = read(path)
    except InputError as error:
        return {"stopped": str(error)}
    found = {
        "lost a column": set(predictors) - set(cohort.dataset.table.columns.names),
        "lost a row": len(table) - len(cohort.samples),
        "other patients": cohort.samples["patient"].nunique() - patients,
        "a failing leak of several columns": [one.message for one in audit_content(cohort) if "Between" in one.message],
        "a cell read as missing": [note for note in cohort.notes if note.startswith("Column '")],
    }
    return {name: str(what) for name, what in found.items() if what}


DEFINITIONS = {
    "difference": lambda t: t["b"] - t["a"] >= 5,
    "ratio": lambda t: t["b"] / t["c"] > 0.6,
    "sum of three": lambda t: t["a"] + t["c"] + t["d"] > 185,
    "asymmetry": lambda t: (t["a"] - t["b"]).abs() > 8,
    "and": lambda t: (t["c"] > 95) & (t["d"] > 19),
    "or, with a category": lambda t: (t["c"] < 88) | (t["smoker"] == "yes"),
}


def is_found(definition: str, rows: int, seed: int) -> bool:
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(50, 10, (rows, 15))).add_prefix("x")
    table = table.assign(a=random.normal(60, 12, rows), c=random.normal(100, 15, rows), d=random.normal(20, 4, rows))
    table = table.assign(b=table["a"] + random.normal(3, 10, rows)).round()
    table["smoker"] = np.where(random.random(rows) < 0.25, "yes", "no")
    cohort = read(table.assign(label=DEFINITIONS[definition](table)))
    return any(one.code == "label-leak" and one.severity == "fail" for one in audit_content(cohort))


def share(hits: int, total: int) -> str:
    interval = stats.binomtest(hits, total).proportion_ci()
    return f"{hits} of {total:,}, {hits / total:.1%} ({interval.low:.1%} to {interval.high:.1%})"


if __name__ == "__main__":
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 20_000
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(first, first + tables):
            for kind, detail in faults(seed, Path(scratch)).items():
                counts[kind] += 1
                print(f"seed {seed}, {kind}: {detail[:200]}", file=sys.stderr)
    print("| a clean table | how often |\n|---|---|")
    for kind in dict.fromkeys(["stopped", "lost a column", "lost a row", "other patients", *counts]):
        print(f"| {kind} | {share(counts[kind], tables)} |")
    print("\n| the label is a | found in 100 rows | in 300 rows |\n|---|---|---|")
    for definition in DEFINITIONS:
        found = (sum(is_found(definition, rows, first + seed) for seed in range(40)) for rows in (100, 300))
        print(f"| {definition} | {' | '.join(share(hits, 40) for hits in found)} |")
