"""Every setting of a study, as one validated object."""

import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

import pandas as pd
import platformdirs
import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from amsler.errors import InputError, listing
from amsler.names import key
from amsler.recipes import BASELINE, RECIPES, Kind

T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(lambda one: one if isinstance(one, list | tuple) else [one])]
Share = Annotated[float, Field(gt=0, lt=1)]
AcuityScale = Literal["logmar", "decimal", "letters"]
Data: TypeAlias = Path | pd.DataFrame

# Where and how fast the work is done. They are no part of what makes two runs the same.
MACHINE_SETTINGS = {"out", "cache", "jobs", "device", "ray", "recorded"}
PATH_SETTINGS = ("data", "external", "weights", "out", "cache")


class ModelOptions(BaseModel):
    """The settings that models see."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, coerce_numbers_to_str=True)

    epochs: int | None = Field(default=None, ge=1, le=1000)
    budget: float | None = Field(default=None, gt=0, le=100_000)
    blocks: int = Field(default=1, ge=1, le=4)
    weights: Path | None = None
    subsets: int = Field(default=10_000, ge=1, le=1_000_000)
    keep: int = Field(default=17, ge=1)
    trials: int = Field(default=20, ge=1, le=10_000)
    virtual: float = Field(default=2, ge=0, le=100)


class Recorded(BaseModel):
    """What a run found when it wrote its study file, for a repeat to be checked against."""

    data: dict[str, str] = {}
    versions: dict[str, str] = {}
    threads: int | None = Field(default=None, ge=1)  # a trained network's rounding depends on them
    hardware: str | None = None  # and on this
    epochs: int | None = Field(default=None, ge=1, le=1000)  # that `auto` chose for that hardware
    passes: int | None = Field(default=None, ge=1)  # its limit there on scans times epochs


class Study(ModelOptions):
    data: Data
    sheet: str | None = None
    label: str | None = None
    patient: str | None = None
    site: str | None = None
    eye: str | None = None
    visit: str | None = None
    split: str | None = None
    patient_pattern: str | None = None
    predictor: Many[str] = []
    ignore: Many[str] = []
    describe: Many[str] = []
    positive: str | None = None
    missing: Many[str] = []
    as_typed: Many[str] = []
    acuity: AcuityScale | None = None
    probability: Many[str] = []

    external: Many[Data] = []
    external_site: Many[str] = []
    merge: Many[str] = []

    recipe: str | None = None
    model: Many[str] = []
    folds: int | None = Field(None, ge=1, le=100)
    split_by: Literal["patient", "row"] = "patient"
    seed: int = Field(42, ge=0, lt=2**32)

    threshold: Literal["youden"] | Share | None = None
    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None
    prevalence: Share | None = None

    out: Path | None = None
    cache: Path = Field(default_factory=lambda: Path(os.environ.get("AMSLER_CACHE") or _user_cache()))
    jobs: int = Field(default_factory=lambda: _usable_cores(), ge=1)
    device: str | None = None
    ray: str | None = None
    recorded: Recorded | None = None

    @field_validator(*PATH_SETTINGS)
    @classmethod
    def _expand_home(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [cls._expand_home(one) for one in value]
        return value.expanduser() if isinstance(value, Path) else value

    @field_validator("patient_pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError("it needs one pair of brackets, around the patient, as in '(.*)_OD'")
        except re.error as error:
            raise ValueError(f"it is no regular expression: {error}") from None
        return pattern

    @classmethod
    def of(cls, study: str | Path | None = None, **settings: Any) -> Self:
        """The settings of a study file, if any, overridden by those given."""
        given = {name: value for name, value in settings.items() if value is not None}
        if "threshold" in given and "sensitivity" in given:
            raise InputError("--threshold and --sensitivity both set the threshold. Give one of them.")
        given = (_read_toml(Path(study)) if study else {}) | given
        if "recipe" in given:
            if str(given["recipe"]) not in RECIPES:
                raise InputError(f"There is no recipe {given['recipe']!r}. Choose from {listing(RECIPES)}.")
            given.setdefault("folds", RECIPES[given["recipe"]].folds)
        try:
            made = cls(**given)
        except ValidationError as error:
            problems = {str(one["loc"][0]): one["msg"] for one in error.errors()}
            lines = [f"Setting '{name.replace('_', '-')}': {problem}." for name, problem in problems.items()]
            raise InputError(" ".join(lines)) from None
        threads = made.recorded and "jobs" not in given and made.recorded.threads
        return made.model_copy(update={"jobs": threads}) if threads and threads < made.jobs else made

    def with_roles(self, roles: dict[str, str]) -> Self:
        """With these columns in the roles that it does not name itself."""
        return self.model_copy(update={role: column for role, column in roles.items() if not getattr(self, role)})

    @property
    def options(self) -> ModelOptions:
        return ModelOptions(**{name: getattr(self, name) for name in ModelOptions.model_fields})

    def models(self, kind: Kind) -> list[str]:
        """Those that are named, or else the recipe's, or else `auto`."""
        if self.recipe and kind not in RECIPES[self.recipe].models:
            raise InputError(f"--recipe {self.recipe} is not for {'a table' if kind == 'table' else kind}.")
        names = self.model or (RECIPES[self.recipe].models[kind] if self.recipe else ["auto"])
        return list(dict.fromkeys(names + [BASELINE] * ("optidon" in names)))

    @property
    def merges(self) -> dict[str, list[str]]:
        """Each external class that stands for trained ones."""
        merges: dict[str, list[str]] = {}
        for rule in self.merge:
            name, _, sum_ = rule.partition("=")
            parts = [part.strip() for part in sum_.split("+")]
            if not name.strip() or not all(parts):
                raise InputError(f"--merge {rule!r} must look like 'AMD=CNV+DRUSEN'.")
            merges[name.strip()] = parts
        used = [key(part) for parts in merges.values() for part in parts]
        if len(set(used)) < len(used) or len(merges) < len(self.merge):
            raise InputError("--merge names a class twice. Each class may be in one rule only.")
        return merges

    def check_classes(self, classes: Sequence[str]) -> None:
        given = [name for name in ("threshold", "sensitivity", "prevalence") if getattr(self, name)]
        if given and len(classes) != 2:
            raise InputError(f"--{given[0]} needs exactly two classes, but there are {listing(classes)}.")

    def to_toml(self, recorded: Recorded) -> str:
        """The study as `--study` reads it. A DataFrame has no path, so it must be given again."""
        settings = self.model_dump(exclude={*MACHINE_SETTINGS, *PATH_SETTINGS}, exclude_none=True)
        paths = {"data": self.data, "weights": self.weights}
        data = {name: str(path.resolve()) for name, path in paths.items() if isinstance(path, Path)}
        external = [str(one.resolve()) for one in self.external if isinstance(one, Path)]
        return tomli_w.dumps(
            {**data, "external": external, **settings, "recorded": recorded.model_dump(exclude_none=True)}
        )


def _user_cache() -> Path:
    return platformdirs.user_cache_path("amsler")


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _read_toml(path: Path) -> dict[str, Any]:
    def beside(value: Any) -> Any:
        if isinstance(value, list):
            return [beside(one) for one in value]
        return path.parent / Path(str(value)).expanduser()

    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a study file: {error}") from None
    paths = {name: beside(settings[name]) for name in PATH_SETTINGS if name in settings}
    return settings | paths
