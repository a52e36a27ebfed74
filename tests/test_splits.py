import made
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amsler import InputError
from amsler.data.splits import Splitter


def split(labels, groups, folds, seed=0, given=None, is_table=False):
    given = np.full(len(labels), "") if given is None else np.array(given)
    return Splitter(labels, groups, list("abcd")[: labels.max() + 1], seed).split(given, folds, is_table)


def planned(data, **settings):
    return made.planned(data, **settings)


@given(st.integers(0, 999), st.integers(2, 4), st.integers(1, 6))
def test_patients_stay_together_and_every_part_has_every_class(seed, classes, folds):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(40), random.integers(1, 8, 40))
    labels = np.where(random.random(len(groups)) < 0.05, 0, groups % classes)
    splits = split(labels, groups, folds, seed)
    for fold in splits.folds:
        assert sorted({*fold.train, *fold.val, *fold.test}) == list(range(len(labels)))
        for fitted, val in fold.inner_splits:
            patients = [set(groups[rows]) for rows in (fitted, val, fold.test)]
            assert sum(map(len, patients)) == len(set().union(*patients))
            assert all(len(set(labels[rows])) == classes for rows in (fitted, val, fold.test))
    if folds > 1:
        assert sorted(np.concatenate([fold.test for fold in splits.folds])) == list(range(len(labels)))


def test_one_split_is_70_15_15_in_each_class_and_follows_the_seed():
    groups = np.repeat(np.arange(600), np.arange(600) % 5 + 1)
    labels = (groups % 7 == 0).astype(int)
    [fold] = split(labels, groups, None).folds
    for rows, share in ((fold.train, 0.7), (fold.val, 0.15), (fold.test, 0.15)):
        np.testing.assert_allclose(np.bincount(labels[rows]) / np.bincount(labels), share, atol=0.01)
    assert np.array_equal(split(labels, groups, None).final.test, fold.test)
    assert not np.array_equal(split(labels, groups, None, seed=1).final.test, fold.test)


def test_a_rare_class_gives_fewer_folds_or_a_clear_stop():
    groups = np.arange(40)
    assert len(split((groups < 3).astype(int), groups, None, is_table=True).folds) == 3
    for folds in (1, 5):
        with pytest.raises(InputError, match="Class 'b' has 2 patients"):
            split((groups < 2).astype(int), groups, folds)


def test_the_users_split_is_kept_and_becomes_the_holdout_with_folds():
    groups, given = np.arange(40), ["train"] * 24 + ["val"] * 8 + ["test"] * 8
    [fold] = split(groups % 2, groups, None, given=given, is_table=True).folds
    assert (fold.val.tolist(), fold.test.tolist()) == (list(range(24, 32)), list(range(32, 40)))
    folded = split(groups % 2, groups, 3, given=given)
    assert folded.holdout.tolist() == list(range(32, 40))
    assert folded.final.train.tolist() == list(range(32))


def test_overlap_costs_training_rows_and_never_test_rows():
    table = made.eyes(40).assign(split=["train"] * 61 + ["test"] * 19)
    cohort, _, splits = planned(table)
    assert cohort.samples["split"].value_counts().to_dict() == {"train": 60, "test": 19}
    assert len(splits.final.test) == 19
    assert {one.code: one.items for one in cohort.findings} == {
        "patient-overlap": [["P030/OD", "P030/OS"]],
        "left-out": [["P030/OD"]],
    }


def test_a_copy_joins_its_patients():
    table = made.eyes(40).assign(extra=np.random.default_rng(0).normal(size=80))
    table = pd.concat([table, table.iloc[:1].assign(patient="other")])
    _, splitter, _ = planned(table)
    assert splitter.groups[0] == splitter.groups[1] == splitter.groups[-1] != splitter.groups[2]


def test_narrow_tables_repeat_innocently():
    table = made.eyes(100)[["label", "sex", "age"]]
    assert not planned(table)[0].findings


def test_a_false_external_set_stops_the_run(real):
    with pytest.raises(InputError, match=r"162 of 196.*too little remains"):
        planned(real / "tables/GlaucomaM.csv", external=real / "tables/GlaucomaMVF.csv")
