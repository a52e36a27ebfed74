"""The validated settings of a study. Each stage of a run is given only the group of them that it uses."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

import pandas as pd
import platformdirs
import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from amsler.errors import InputError, listing
from amsler.names import key
from amsler.recipes import BASELINE, RECIPES, Kind


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(_as_list)]  # an option that repeats may also be given as one value
Several: TypeAlias = T | Sequence[T]  # the same, in a signature
Share = Annotated[float, Field(gt=0, lt=1)]
AcuityScale = Literal["logmar", "decimal", "letters"]
Data: TypeAlias = Path | pd.DataFrame

# Where and how fast the work is done. Two runs that differ only in these are the same run.
MACHINE_SETTINGS = {"out", "cache", "jobs", "device", "ray", "recorded"}
PATH_SETTINGS = ("data", "external", "weights", "out", "cache")


class _Options(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, coerce_numbers_to_str=True, defer_build=True
    )


OptionsT = TypeVar("OptionsT", bound=_Options)


class ReadOptions(_Options):
    """What the columns, cells and classes of the user's files mean."""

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
    external_site: Many[str] = []
    merge: Many[str] = []

    @field_validator("patient_pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError("it needs one pair of brackets, around the patient, as in '(.*)_OD'")
        except re.error as error:
            raise ValueError(f"it is no regular expression: {error}") from None
        return pattern

    def with_roles(self, roles: Mapping[str, str]) -> Self:
        """A copy that takes these columns for the roles that the user has not named."""
        unnamed = {role: column for role, column in roles.items() if not getattr(self, role)}
        return self.model_copy(update=unnamed)

    @property
    def merges(self) -> dict[str, list[str]]:
        """For each external class that `merge` names, the trained classes that it stands for."""
        merges: dict[str, list[str]] = {}
        for rule in self.merge:
            name, _, summed = rule.partition("=")
            parts = [part.strip() for part in summed.split("+")]
            if not name.strip() or not all(parts):
                raise InputError(f"--merge {rule!r} must look like 'AMD=CNV+DRUSEN'.")
            merges[name.strip()] = parts
        used = [key(part) for parts in merges.values() for part in parts]
        if len(set(used)) < len(used) or len(merges) < len(self.merge):
            raise InputError("--merge names a class twice. Each class may be in one rule only.")
        return merges


class SplitOptions(_Options):
    """How the data is split."""

    recipe: str | None = None
    folds: int | None = Field(default=None, ge=1, le=100)
    split_by: Literal["patient", "row"] = "patient"
    seed: int = Field(default=42, ge=0, lt=2**32)

    @property
    def test_share(self) -> float | None:
        """The size of the test set, where a recipe's single split has its own."""
        if self.recipe and self.folds == 1:
            return RECIPES[self.recipe].test_share
        return None


class ThresholdOptions(_Options):
    """How a probability becomes one of two diagnoses, and in which clinic."""

    threshold: Literal["youden"] | Share | None = None
    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None
    prevalence: Share | None = None

    @property
    def fixed_threshold(self) -> float | None:
        return self.threshold if isinstance(self.threshold, float) else None

    def check_classes(self, classes: Sequence[str]) -> None:
        given = [name for name in ThresholdOptions.model_fields if getattr(self, name)]
        if given and len(classes) != 2:
            raise InputError(f"--{given[0]} needs exactly two classes, but there are {listing(classes)}.")


class ModelOptions(_Options):
    """The settings that models see."""

    epochs: int | None = Field(default=None, ge=1, le=1000)
    budget: float | None = Field(default=None, gt=0, le=100_000)
    blocks: int = Field(default=1, ge=1, le=4)
    weights: Path | None = None
    subsets: int = Field(default=10_000, ge=1, le=1_000_000)
    keep: int = Field(default=17, ge=1)
    trials: int = Field(default=20, ge=1, le=10_000)
    virtual: float = Field(default=2, ge=0, le=100)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _default_cache() -> Path:
    return Path(os.environ.get("AMSLER_CACHE") or platformdirs.user_cache_path("amsler"))


class Machine(_Options):
    """The hardware that the work may use."""

    jobs: int = Field(default=1, ge=1)
    device: str | None = None


class Recorded(BaseModel):
    """What a run found when it wrote its study file. A repeat is checked against it."""

    data: dict[str, str] = {}
    versions: dict[str, str] = {}
    # A trained network's rounding depends on these two.
    threads: int | None = Field(default=None, ge=1)
    hardware: str | None = None
    # What `auto` chose for that hardware: its epochs, and its limit on scans times epochs.
    epochs: int | None = Field(default=None, ge=1, le=1000)
    passes: int | None = Field(default=None, ge=1)

    @property
    def training_limits(self) -> tuple[int, int] | None:
        return (self.epochs, self.passes) if self.epochs and self.passes else None


class Study(Machine, ThresholdOptions, SplitOptions, ReadOptions, ModelOptions):
    """Every setting of one command. Only the commands themselves hold it whole."""

    data: Data
    external: Many[Data] = []
    model: Many[str] = []
    out: Path | None = None
    cache: Path = Field(default_factory=_default_cache)
    jobs: int = Field(default_factory=_usable_cores, ge=1)
    ray: str | None = None
    recorded: Recorded | None = None

    @field_validator(*PATH_SETTINGS)
    @classmethod
    def _expand_home(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [cls._expand_home(one) for one in value]
        return value.expanduser() if isinstance(value, Path) else value

    @classmethod
    def of(cls, study: str | Path | None = None, **settings: Any) -> Self:
        """Validate the settings that are not None. They override those of the `study` file, if there is one."""
        given = {name: value for name, value in settings.items() if value is not None}
        if "threshold" in given and "sensitivity" in given:
            raise InputError("--threshold and --sensitivity both set the threshold. Give one of them.")
        if study:
            given = _read_toml(Path(study)) | given
        if "recipe" in given:
            if str(given["recipe"]) not in RECIPES:
                raise InputError(f"There is no recipe {given['recipe']!r}. Choose from {listing(RECIPES)}.")
            given.setdefault("folds", RECIPES[given["recipe"]].folds)
        validated = cls._validated(given)
        # A repeat uses as many threads as the first run did, so that it rounds alike.
        threads = validated.recorded.threads if validated.recorded else None
        if threads and "jobs" not in given and threads < validated.jobs:
            return validated.model_copy(update={"jobs": threads})
        return validated

    @classmethod
    def _validated(cls, settings: dict[str, Any]) -> Self:
        try:
            return cls(**settings)
        except ValidationError as error:
            problems = {str(one["loc"][0]): one["msg"] for one in error.errors()}
            lines = [f"Setting '{name.replace('_', '-')}': {problem}." for name, problem in problems.items()]
            raise InputError(" ".join(lines)) from None

    def only(self, group: type[OptionsT]) -> OptionsT:
        """One group of the settings, as in `study.only(ReadOptions)`."""
        return group(**{name: getattr(self, name) for name in group.model_fields})

    def check_recipe(self, kind: Kind) -> None:
        if self.recipe and kind not in RECIPES[self.recipe].models:
            raise InputError(f"--recipe {self.recipe} is not for {'a table' if kind == 'table' else kind}.")

    def models(self, kind: Kind) -> list[str]:
        """The models to train: those that are named, or else the recipe's, or else `auto`."""
        default = RECIPES[self.recipe].models.get(kind, []) if self.recipe else ["auto"]
        names = self.model or default
        if "optidon" in names:
            names = [*names, BASELINE]
        return list(dict.fromkeys(names))

    def to_toml(self, recorded: Recorded) -> str:
        """The study as `--study` reads it. A DataFrame has no path, so it must be given again."""
        settings = self.model_dump(exclude={*MACHINE_SETTINGS, *PATH_SETTINGS}, exclude_none=True)
        paths = {"data": self.data, "weights": self.weights}
        files = {name: str(path.resolve()) for name, path in paths.items() if isinstance(path, Path)}
        external = [str(one.resolve()) for one in self.external if isinstance(one, Path)]
        return tomli_w.dumps(
            {**files, "external": external, **settings, "recorded": recorded.model_dump(exclude_none=True)}
        )


def _read_toml(path: Path) -> dict[str, Any]:
    """A study file's settings. Its relative paths start from the file's own folder."""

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
