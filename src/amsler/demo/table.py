"""A synthetic OCTA table with the shape of a two-centre study of dysthyroid optic neuropathy."""

import numpy as np
import pandas as pd

from amsler.names import SYNTHETIC

CENTRES = {"Centre 1": (259, 28), "Centre 2": (87, 30)}  # (eyes, of which affected)
DESCRIBED = ["Age", "Sex"]
MACULA = ("whole", "fovea", "parafovea", "S", "T", "I", "N")
DISC = ("whole", "peripapillary", "SN", "NS", "NI", "IN", "IT", "TI", "TS", "ST")
# name: (sectors, mean, standard deviation, shift in affected eyes in standard deviations). All invented.
FAMILIES = {
    "mGCC {} [µm]": (MACULA, 98, 8, -0.6),
    "Retina {} [µm]": (MACULA, 305, 16, -0.2),
    "pRNFL {} [µm]": (DISC, 112, 14, 0.0),
    "SRCP density {} [%]": (MACULA, 47, 3.5, -0.6),
    "DRCP density {} [%]": (MACULA, 51, 4, -0.3),
    "RPC density {} [%]": (DISC, 51, 4, -1.0),
    "All-vessel density {} [%]": (DISC[2:], 57, 4, -0.6),
}


def synthetic_table(seed: int = 0) -> pd.DataFrame:
    """346 eyes, mostly two a patient, with 56 measurements and a few empty cells."""
    random = np.random.default_rng(seed)
    eyes = [(centre, eye, eye < affected) for centre, (total, affected) in CENTRES.items() for eye in range(total)]
    centre, number, affected = (np.array(column) for column in zip(*eyes, strict=True))
    patient = (number % 2 == 0).cumsum() - 1

    def by_patient() -> np.ndarray:
        return random.normal(size=patient.max() + 1)[patient]

    table = {
        "patient_id": [f"{SYNTHETIC}-{one + 1:03}" for one in patient],
        "eye": np.where(number % 2, "OS", "OD"),
        "centre": centre,
        "Age": (46 + 13 * affected + 11 * by_patient()).clip(18, 85).round(),
        "Sex": np.where(by_patient() > 0, "F", "M"),
        "diagnosis": np.where(affected, "DON", "non-DON"),
    }
    for name, (sectors, mean, deviation, shift) in FAMILIES.items():
        level = 0.55 * by_patient() + 0.45 * random.normal(size=len(patient)) + shift * affected
        level += random.normal(0, 0.2) * (centre == "Centre 2")
        if name.startswith("pRNFL"):  # swollen early and thinned late
            level += 1.2 * affected * np.sign(by_patient())
        for sector in sectors:
            values = (mean + deviation * (level + 0.7 * random.normal(size=len(patient)))).round(1)
            table[name.format(sector)] = np.where(random.random(len(patient)) < 0.01, np.nan, values)
    return pd.DataFrame(table)
