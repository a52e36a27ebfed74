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
ROWS_FOR_ONE_INNER_SPLIT = 5_000  # from here a fifth of the rows validates well enough, at a fifth of the cost
SHARES = {"train": 0.70, "val": 0.15, "test": 0.15}
# An external set must be new even to the test set.
SPLIT_RANKS = {"": 0, "train": 0, "val": 1, "test": 2, "holdout": 2, "external": 3}


def split_ranks(split: pd.Series) -> Ints:
    """Each sample's place in the order of splits. No patient or duplicate may be in two ranks."""
    return split.map(SPLIT_RANKS).to_numpy(int)


def _rows_in(given: Array, *splits: str) -> Ints:
    return np.flatnonzero(np.isin(given, splits))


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
        """The rows that a fold's model is scored on, by split."""
        rows: dict[str, Ints] = {}
        if len(fold.test):
            rows |= {"train": fold.train, "val": fold.val, "test": fold.test}
        if fold is self.final:
            rows |= {"holdout": self.holdout, "external": self.external}
        return {split: members for split, members in rows.items() if len(members)}


@dataclass(frozen=True)
class Splitter:
    """Splits rows by class, and keeps each group (a patient, with any duplicates) on one side."""

    labels: Ints
    groups: Ints
    classes: Sequence[str]
    seed: int

    def split(self, given: Array, folds: int | None, is_table: bool, set_aside: bool = False) -> Splits:
        """Follow the splits that the user has `given` ('' where none), and make the rest.

        With `set_aside`, each fold validates on some patients set aside, and not on inner folds.
        """
        if folds is None:
            has_own_split = np.isin(given, ["val", "test"]).any()
            folds = DEFAULT_FOLDS if is_table and not has_own_split else 1
        if folds > 1:
            return self._cross_validation(given, folds, set_aside)
        return self._single_split(given, is_table)

    def _cross_validation(self, given: Array, wanted: int, set_aside: bool) -> Splits:
        development = _rows_in(given, "", "train", "val")
        make_fold = self._set_aside if set_aside else self._nested
        folds = [make_fold(train, test) for train, test in self.folds(development, wanted)]
        notes = [f"{len(folds)} folds, not {wanted}: a class has too few patients."] if len(folds) < wanted else []
        final = self._nested(development, test=development[:0])
        return Splits(folds, final, _rows_in(given, "test", "holdout"), _rows_in(given, "external"), notes)

    def _single_split(self, given: Array, is_table: bool) -> Splits:
        parts = {"val": _rows_in(given, "val"), "test": _rows_in(given, "test")}
        notes = []
        if len(parts["val"]) and self._absent_classes(parts["val"]):
            notes.append("The given validation part lacks a class, so a new one was drawn.")
            parts["val"] = parts["val"][:0]
        to_draw = ["train", *(name for name, rows in parts.items() if not len(rows))]
        pool = np.setdiff1d(_rows_in(given, "", "train", "val"), parts["val"])
        if is_table and to_draw == ["train", "val"] and len(pool) < ROWS_FOR_ONE_INNER_SPLIT:  # too few to set aside
            fold = self._nested(pool, parts["test"])
        else:
            drawn = self._deal(pool, [SHARES[name] for name in to_draw])
            self._require_every_class(drawn, pool)
            parts |= dict(zip(to_draw, drawn, strict=True))
            fold = Fold(parts["train"], [(parts["train"], parts["val"])], parts["test"])
        return Splits([fold], fold, _rows_in(given, "holdout"), _rows_in(given, "external"), notes)

    def _nested(self, train: Ints, test: Ints) -> Fold:
        inner = self.folds(train, INNER_FOLDS)
        return Fold(train, inner[:1] if len(train) >= ROWS_FOR_ONE_INNER_SPLIT else inner, test)

    def _set_aside(self, rows: Ints, test: Ints) -> Fold:
        train, val = self.folds(rows, SET_ASIDE_ONE_IN)[0]
        return Fold(train, [(train, val)], test)

    def among(self, rows: Ints) -> Self:
        """For these rows alone, numbered from 0."""
        return replace(self, labels=self.labels[rows], groups=np.unique(self.groups[rows], return_inverse=True)[1])

    def with_test(self, given: Array, share: float) -> Array:
        """`given`, with this share of the undecided rows marked as test rows, unless some already are."""
        if "test" in given:
            return given
        pool = _rows_in(given, "", "train")
        train, test = self._deal(pool, [1 - share, share])
        self._require_every_class([train, test], pool)
        marked = given.copy()
        marked[test] = "test"
        return marked

    def sample(self, rows: Ints, size: int) -> Ints:
        """Whole groups of every class, with about `size` rows between them."""
        return rows if len(rows) <= size else self._deal(rows, [size, len(rows) - size])[0]

    def folds(self, rows: Ints, wanted: int) -> list[tuple[Ints, Ints]]:
        """(rows to fit, rows held out). There are fewer than `wanted` where a class has too few patients."""
        for folds in range(wanted, 1, -1):
            parts = self._deal(rows, [1.0] * folds)
            if not any(self._absent_classes(part) for part in parts):
                break
        self._require_every_class(parts, rows)
        return [(np.setdiff1d(rows, part), part) for part in parts]

    def _deal(self, rows: Ints, shares: list[float]) -> list[Ints]:
        """Deal out groups, each to the part that has least of the group's rarest class for its share.

        scikit-learn's StratifiedGroupKFold makes only equal parts, and may leave one without a rare class.
        """
        groups, group_of_row = np.unique(self.groups[rows], return_inverse=True)
        counts = np.zeros((len(groups), len(self.classes)), int)
        np.add.at(counts, (group_of_row, self.labels[rows]), 1)
        groups_with_class = np.where(counts > 0, (counts > 0).sum(0), np.inf)
        rarest_class = groups_with_class.argmin(1)

        # Rare classes go first, so that every part gets some. Large groups go early, so that small ones even out.
        rarity = groups_with_class.min(1, initial=np.inf)
        magnitude = np.log2(counts.sum(1)).astype(int)
        tie_break = np.random.default_rng(self.seed).random(len(groups))
        order = np.lexsort((tie_break, -magnitude, rarity))

        weights = np.array(shares)
        dealt = np.zeros((len(self.classes), len(shares)))
        sizes = np.zeros(len(shares))
        part_of_group = np.empty(len(groups), int)
        for group in order:
            fullness = (dealt[rarest_class[group]] + sizes / (len(rows) + 1)) / weights  # sizes break ties
            emptiest = fullness.argmin()
            part_of_group[group] = emptiest
            dealt[:, emptiest] += counts[group]
            sizes[emptiest] += counts[group].sum()
        return [rows[part_of_group[group_of_row] == part] for part in range(len(shares))]

    def _absent_classes(self, rows: Ints) -> set[int]:
        return set(range(len(self.classes))) - set(np.unique(self.labels[rows]).tolist())

    def _require_every_class(self, parts: list[Ints], rows: Ints) -> None:
        absent = {label for part in parts for label in self._absent_classes(part)}
        if absent:
            label = min(absent)
            patients = len(np.unique(self.groups[self.labels == label]))
            usable = len(np.unique(self.groups[rows][self.labels[rows] == label]))
            raise InputError(
                f"Class {self.classes[label]!r} has {count(patients, 'patient')} ({usable} to train on), too few "
                "to train, validate and test on different ones. Add patients, or join or remove the class."
            )
