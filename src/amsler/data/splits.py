"""Stratified splits that never part a group of samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Array, Ints, Mask
from amsler.errors import InputError
from amsler.findings import count

DEFAULT_FOLDS = 5
INNER_FOLDS = 5
SET_ASIDE_ONE_IN = 7
ROWS_FOR_ONE_CHECK = 5_000  # from here a fifth of the rows validates well enough, at a fifth of the cost
SHARES = {"train": 0.70, "val": 0.15, "test": 0.15}
# An external set must be new even to the test set.
SPLIT_RANKS = {"": 0, "train": 0, "val": 1, "test": 2, "holdout": 2, "external": 3}


def split_ranks(split: pd.Series) -> Ints:
    """Each sample's place in the order of splits. No patient or duplicate may be in two ranks."""
    return split.map(SPLIT_RANKS).to_numpy(int)


def random_patient_folds(patient: Ints, folds: int, seed: int) -> list[Mask]:
    """Unstratified folds of whole patients, as masks of the rows held out. Patients are numbered from 0."""
    fold = np.random.default_rng(seed).permutation(patient.max() + 1)[patient] % folds
    return [fold == number for number in np.unique(fold)]


@dataclass(frozen=True)
class Fold:
    """The rows that one model is fitted on, makes its choices on, and is tested on."""

    train: Ints
    inner_splits: list[tuple[Ints, Ints]]  # (rows to fit, rows to validate): one pair, or inner folds of `train`
    test: Ints

    @property
    def val(self) -> Ints:
        return np.concatenate([val for _, val in self.inner_splits])

    @property
    def seen(self) -> Ints:
        """All rows but the test rows."""
        return np.union1d(self.train, self.val)


@dataclass(frozen=True)
class Splits:
    folds: list[Fold]
    final: Fold  # makes the stored model; with one split it is that split
    holdout: Ints
    external: Ints
    notes: list[str]

    @property
    def cross_validated(self) -> bool:
        return len(self.folds) > 1

    def numbered(self) -> dict[int | None, Fold]:
        """Every fit to make: the folds from 1, then the final one without a number."""
        folds: dict[int | None, Fold] = dict(enumerate(self.folds, 1)) if self.cross_validated else {}
        return folds | {None: self.final}

    def rows(self, fold: Fold) -> dict[str, Ints]:
        """The rows that a fit's model answers for, by split."""
        rows = {"train": fold.train, "val": fold.val, "test": fold.test} if len(fold.test) else {}
        rows |= {"holdout": self.holdout, "external": self.external} if fold is self.final else {}
        return {split: some for split, some in rows.items() if len(some)}


@dataclass(frozen=True)
class Splitter:
    labels: Ints
    groups: Ints
    classes: Sequence[str]
    seed: int

    def split(self, given: Array, folds: int | None, is_table: bool, set_aside: bool = False) -> Splits:
        """Follow the splits that the user has `given` ('' where none), and make the rest.

        With `set_aside`, each fold validates on some patients set aside, and not on inner folds.
        """
        own: dict[str, Ints] = {name: np.flatnonzero(given == name) for name in ("val", "test", "holdout", "external")}
        development = np.flatnonzero(np.isin(given, ["", "train", "val"]))
        if folds is None:
            folds = DEFAULT_FOLDS if is_table and not len(own["test"]) + len(own["val"]) else 1
        if folds > 1:
            parts = self.folds(development, folds)
            made = [(self._set_aside if set_aside else self._nested)(train, test) for train, test in parts]
            notes = [f"{len(parts)} folds, not {folds}: a class has too few patients."] * (len(parts) < folds)
            holdout = np.union1d(own["test"], own["holdout"])
            return Splits(made, self._nested(development, development[:0]), holdout, own["external"], notes)

        parts_, notes = {"val": own["val"], "test": own["test"]}, []
        if len(own["val"]) and self._lacking(own["val"]):
            notes = ["The given validation part lacks a class, so a new one was drawn."]
            parts_["val"] = development[:0]
        wanted = ["train", *(name for name, rows in parts_.items() if not len(rows))]
        pool = np.setdiff1d(development, parts_["val"])
        if is_table and wanted == ["train", "val"] and len(pool) < ROWS_FOR_ONE_CHECK:  # too few to set aside
            fold = self._nested(pool, own["test"])
        else:
            drawn = self._deal(pool, [SHARES[name] for name in wanted])
            self._require_every_class(drawn, pool)
            parts_ |= dict(zip(wanted, drawn, strict=True))
            fold = Fold(parts_["train"], [(parts_["train"], parts_["val"])], parts_["test"])
        return Splits([fold], fold, own["holdout"], own["external"], notes)

    def _nested(self, train: Ints, test: Ints) -> Fold:
        checks = self.folds(train, INNER_FOLDS)
        return Fold(train, checks[:1] if len(train) >= ROWS_FOR_ONE_CHECK else checks, test)

    def _set_aside(self, rows: Ints, test: Ints) -> Fold:
        train, val = self.folds(rows, SET_ASIDE_ONE_IN)[0]
        return Fold(train, [(train, val)], test)

    def among(self, rows: Ints) -> Self:
        """For these rows alone, numbered from 0."""
        return replace(self, labels=self.labels[rows], groups=np.unique(self.groups[rows], return_inverse=True)[1])

    def with_test(self, given: Array, share: float) -> Array:
        """`given`, with this share of the undecided rows marked as test rows, unless some already are."""
        pool, given = np.flatnonzero(np.isin(given, ["", "train"])), given.copy()
        if "test" not in given:
            self._require_every_class(parts := self._deal(pool, [1 - share, share]), pool)
            given[parts[1]] = "test"
        return given

    def sample(self, rows: Ints, most: int) -> Ints:
        """Whole groups of every class, with about `most` rows between them."""
        return rows if len(rows) <= most else self._deal(rows, [most, len(rows) - most])[0]

    def folds(self, rows: Ints, most: int) -> list[tuple[Ints, Ints]]:
        """(rows to fit, rows held out). Fewer than `most` where a class has too few patients."""
        for folds in range(most, 1, -1):
            parts = self._deal(rows, [1.0] * folds)
            if not any(map(self._lacking, parts)):
                break
        self._require_every_class(parts, rows)
        return [(np.setdiff1d(rows, part), part) for part in parts]

    def _deal(self, rows: Ints, shares: list[float]) -> list[Ints]:
        """Deal out groups, each to the part that has least of the group's rarest class for its share."""
        groups, group = np.unique(self.groups[rows], return_inverse=True)
        holds = np.zeros((len(groups), len(self.classes)), int)
        np.add.at(holds, (group, self.labels[rows]), 1)
        rarity = np.where(holds > 0, (holds > 0).sum(0), np.inf)
        chance = np.random.default_rng(self.seed).random(len(groups))
        # Rare classes first so that every part gets some; large groups early so that small ones even out.
        order = np.lexsort((chance, -np.log2(holds.sum(1)).astype(int), rarity.min(1, initial=np.inf)))
        rarest, weights = rarity.argmin(1), np.array(shares)
        dealt = np.zeros((len(self.classes), len(shares)))
        sizes, part = np.zeros(len(shares)), np.empty(len(groups), int)
        for index in order:
            part[index] = emptiest = ((dealt[rarest[index]] + sizes / (len(rows) + 1)) / weights).argmin()
            dealt[:, emptiest] += holds[index]
            sizes[emptiest] += holds[index].sum()
        return [rows[part[group] == index] for index in range(len(shares))]

    def _lacking(self, rows: Ints) -> set[int]:
        return set(range(len(self.classes))) - set(np.unique(self.labels[rows]).tolist())

    def _require_every_class(self, parts: list[Ints], rows: Ints) -> None:
        if lacking := set().union(*map(self._lacking, parts)):
            label = min(lacking)
            patients = len(np.unique(self.groups[self.labels == label]))
            usable = len(np.unique(self.groups[rows][self.labels[rows] == label]))
            raise InputError(
                f"Class {self.classes[label]!r} has {count(patients, 'patient')} ({usable} to train on), too few "
                "to train, validate and test on different ones. Add patients, or join or remove the class."
            )
