"""results.json. The report is drawn from this alone."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from amsler.findings import Finding, Verdict
from amsler.stats.intervals import Estimate
from amsler.stats.scores import Bin, Curve, Metrics

FORMAT = 1
Status = Literal["pass", "caution", "fail", "unknown"]


class _Schema(BaseModel):
    model_config = ConfigDict(defer_build=True)  # so that importing this costs little


class Group(_Schema):
    n: int
    patients: int
    metrics: Metrics
    rule: str = ""  # by which rows became one eye's or patient's: 'majority' or 'worst'
    left_out: int = 0  # eyes or patients with two diagnoses, in a run without that rule


class AcrossFolds(_Schema):
    mean: Estimate
    sd: float


class Uncalibrated(_Schema):
    metrics: Metrics
    reliability: list[Bin]


class SplitResult(Group):
    identified: bool  # whether any patient is known by an id
    distinct: int  # with folds, a sample is in the training and validation rows of several
    support: dict[str, int]  # rows of each class, after any merge
    positive: str | None
    per_class: dict[str, Metrics]
    confusion: list[list[int]]  # truth by call, in the order of `support`
    curves: dict[str, Curve] = {}
    decision_curves: dict[str, Curve] = {}
    reliability: list[Bin] = []
    referral: Curve = {}
    uncalibrated: Uncalibrated | None = None
    folds: dict[str, Group] = {}
    across_folds: dict[str, AcrossFolds] = {}
    levels: dict[str, Group] = {}
    subgroups: dict[str, dict[str, Group]] = {}


class LearningCurve(_Schema):
    unit: str
    mean: Curve
    folds: list[Curve]
    kept: dict[str, float] = {}  # the mean point of the weights that were kept, where training went on past it

    @property
    def final(self) -> dict[str, float]:
        """The point of the model that was scored."""
        return self.kept or {name: points[-1] for name, points in self.mean.items()}


class Step(_Schema):
    """Balanced accuracy from one split to a later one, on the classes they share."""

    earlier: str
    later: str
    change: Estimate
    p: float
    judged: Literal["reversal", "steep-drop"] | None


class Criterion(_Schema):
    name: str
    status: Status
    evidence: str
    meaning: str
    next_step: str


class ScreenedModel(_Schema):
    """One of the screen's models, cross-validated on the training rows."""

    name: str
    title: str
    seconds: float
    metrics: Metrics
    failure: str | None = None


class FitSummary(_Schema):
    """What one fold chose on its validation rows. The stored model has no fold."""

    fold: int | None
    choice: str
    calibration: dict[str, float]
    threshold: float | None
    method: str = ""
    weighted: bool = False  # whether rarer classes counted for more in training
    holds_rows: bool | None = None  # whether training rows can be read from the model's file
    best_epoch: int | None = None  # whose weights were kept
    hardware: str | None = None  # that trained a network
    epochs: int | None = None  # that `auto` chose
    passes: int | None = None  # its limit on scans times epochs
    screen: list[ScreenedModel] = []
    frequencies: dict[str, float] = {}  # how often each feature is in the best subsets


class RobustnessResult(_Schema):
    name: str
    how: str
    accuracy: Estimate
    change: Estimate | None  # from the undisturbed scans


class ModelResult(_Schema):
    model_config = ConfigDict(frozen=True)

    verdict: Verdict
    healthy_curves: bool | None
    monotonic: bool | None
    literally_monotonic: bool | None
    findings: list[Finding]
    criteria: list[Criterion]
    splits: dict[str, SplitResult]
    steps: list[Step]
    learning_curve: LearningCurve | None
    fitted: list[FitSummary] = []
    robustness: list[RobustnessResult] = []
    member_of: str | None = None  # the ensemble that it is part of
    importance: dict[str, dict[str, Estimate]] = {}  # by split and feature: the mean size of its SHAP values
    rank_agreement: dict[str, Estimate] = {}  # of a later split's importance with the test rows'


class Comparison(_Schema):
    split: str
    metric: str
    first: str
    second: str
    difference: Estimate
    p: float
    p_holm: float


class Characteristic(_Schema):
    """One column of a table, in one centre."""

    centre: str
    name: str
    cells: dict[str, str]  # by class
    missing: int = 0
    test: str = ""
    p: float | None = None


class SampleSize(_Schema):
    parameters: int
    available: int
    needed: int


class Provenance(_Schema):
    """What the command that made the predictions knows of them."""

    command: Literal["train", "evaluate", "check"]
    data: str
    noun: str = "sample"
    fingerprint: str  # of the data and settings
    data_hashes: dict[str, str] = {}  # of the development data and each external set
    seed: int
    documented: bool = False  # whether Amsler trained the model, and so recorded how
    roles: dict[str, str] = {}  # the columns of the label, patient, site and eye
    notes: list[str] = []
    protocol: list[str] = []  # those of the notes that belong in a methods section
    features: list[str] = []
    empty_share: float | None = None  # of the features' cells
    prevalence: float | None = None
    sample_size: SampleSize | None = None
    versions: dict[str, str] = {}

    @property
    def is_retest(self) -> bool:
        """Of a finished run's model, on later data."""
        return self.command == "evaluate" and self.documented


class Results(_Schema):
    """Built once, from plain data, and not changed."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    synthetic: bool
    classes: list[str]
    positive: str | None
    merges: dict[str, list[str]] = {}  # external classes that stand for trained ones
    samples: int
    selected: str | None = None
    selection: str = ""
    predictors: list[str] = []  # the columns that the stored model uses; from `check`, those that one would be offered
    verdict: Verdict
    findings: list[Finding]
    models: dict[str, ModelResult] = Field(default_factory=dict)
    comparisons: list[Comparison] = []
    cohort: list[Characteristic] = []
    census: dict[str, dict[str, int]] = {}  # from `check`: each part's patients, and samples of each class
    run: Provenance
