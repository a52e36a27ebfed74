"""A synthetic OCTA table with the shape of a two-centre study of dysthyroid optic neuropathy."""

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.names import SYNTHETIC

CENTRES = {"Centre 1": (259, 28), "Centre 2": (87, 30)}  # (eyes, affected eyes)
DESCRIBED = ["Age", "Sex"]
# Sectors: S is superior, T temporal, I inferior and N nasal.
MACULA = ("whole", "fovea", "parafovea", "S", "T", "I", "N")
DISC = ("whole", "peripapillary", "SN", "NS", "NI", "IN", "IT", "TI", "TS", "ST")
# Column name: (sectors, mean, standard deviation, shift in affected eyes in standard deviations). All are invented.
MEASUREMENTS = {
    "mGCC {} [µm]": (MACULA, 98, 8, -0.6),
    "Retina {} [µm]": (MACULA, 305, 16, -0.2),
    "pRNFL {} [µm]": (DISC, 112, 14, 0.0),
    "SRCP density {} [%]": (MACULA, 47, 3.5, -0.6),
    "DRCP density {} [%]": (MACULA, 51, 4, -0.3),
    "RPC density {} [%]": (DISC, 51, 4, -1.0),
    "All-vessel density {} [%]": (DISC[2:], 57, 4, -0.6),
}
MISSING_SHARE = 0.01


def synthetic_table(seed: int = 0) -> pd.DataFrame:
    """346 eyes, mostly two for each patient, with 56 measurements and a few missing values."""
    random = np.random.default_rng(seed)
    eyes = [
        (centre, number, number < n_affected)
        for centre, (n_eyes, n_affected) in CENTRES.items()
        for number in range(n_eyes)
    ]
    centre, number_in_centre, is_affected = (np.array(column) for column in zip(*eyes, strict=True))
    is_right_eye = number_in_centre % 2 == 0
    patient = is_right_eye.cumsum() - 1  # each right eye begins a new patient

    def patient_noise() -> Floats:
        """Standard normal noise for each eye, the same for both eyes of a patient."""
        return random.normal(size=patient.max() + 1)[patient]

    def eye_noise() -> Floats:
        return random.normal(size=len(eyes))

    table = {
        "patient_id": [f"{SYNTHETIC}-{number + 1:03}" for number in patient],
        "eye": np.where(is_right_eye, "OD", "OS"),
        "centre": centre,
        "Age": (46 + 13 * is_affected + 11 * patient_noise()).clip(18, 85).round(),
        "Sex": np.where(patient_noise() > 0, "F", "M"),
        "diagnosis": np.where(is_affected, "DON", "non-DON"),
    }
    for name, (sectors, mean, deviation, shift) in MEASUREMENTS.items():
        # All sectors of a measurement share this part of their z-score, so they are correlated.
        shared_z = 0.55 * patient_noise() + 0.45 * eye_noise() + shift * is_affected
        centre_effect = random.normal(0, 0.2)
        shared_z[centre == "Centre 2"] += centre_effect
        if name.startswith("pRNFL"):
            # The nerve fibre layer swells early in the disease and thins late, so it may move either way.
            direction = np.sign(patient_noise())
            shared_z[is_affected] += 1.2 * direction[is_affected]
        for sector in sectors:
            z_score = shared_z + 0.7 * eye_noise()
            values = (mean + deviation * z_score).round(1)
            is_missing = random.random(len(eyes)) < MISSING_SHARE
            table[name.format(sector)] = np.where(is_missing, np.nan, values)
    return pd.DataFrame(table)
