"""Finds each class's probability in a table of predictions, as any tool names and scales it."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from amsler.arrays import Floats
from amsler.config import ReadOptions
from amsler.errors import AmbiguityError, InputError, listing
from amsler.io.numbers import roughly
from amsler.io.tables import Table
from amsler.names import key, unify, words
from amsler.outcomes import named_positive
from amsler.results.predictions import CALIBRATED

ROUNDING = 0.00501  # how far a probability printed with two decimals may be off
LARGEST_LOGIT = 100
OF_THE_CALL = "predicted"  # in --probability, for whichever class was predicted

_KIND = r"(?:y|p|pr|probs?|probas?|probabilit(?:y|ies)|preds?|predictions?|predicted|scores?|logits?|softmax|sigmoid"
_KIND += r"|outputs?|confidence|risk|class|of|percent|pct)"
# Around the class, as in '.pred_DME', 'prediction_score_DME', 'DME_prob', caret's bare 'DME' and R's 'X1'
_OF_A_CLASS = re.compile(rf"(x(?=\d)|(?:{_KIND}(?: |(?=\d)))*)(.+?)((?: {_KIND})*)")
_OF_NO_CLASS = re.compile(rf"((pos|positive) )?{_KIND}( ({_KIND}|pos|positive))*")
_SAYS_PROBABILITY = re.compile(r"\b(p|pr|prob\w*|sigmoid|logits?|risk|y \w+)\b")
_LIST = re.compile(r"(?:tensor\(|array\()?\[+([^\[\]]*)\]+\)?")


@dataclass(frozen=True)
class Scores:
    """Where the probabilities are: a column for each class, or one column for whichever class was predicted."""

    by_class: dict[str, str]
    of_the_call: str | None = None

    @property
    def columns(self) -> list[str]:
        return [self.of_the_call] if self.of_the_call else list(self.by_class.values())


def with_lists_spread(table: Table) -> Table:
    """A column of lists, such as '[0.1, 0.9]', as a column for each place. A one-hot list becomes its place."""
    columns = {}
    for name, cells in table.columns.items():
        if not (_LIST.fullmatch(cells[0]) and all(map(_LIST.fullmatch, cells))):
            columns[name] = cells
            continue
        lists = [_LIST.sub(r"\1", cell).replace(",", " ").split() for cell in cells]
        if len(set(map(len, lists))) > 1 or not lists[0]:
            columns[name] = cells
        elif len(lists[0]) == 1:
            columns[name] = [one for [one] in lists]
        elif all(sorted(map(roughly, one)) == [0] * (len(one) - 1) + [1] for one in lists):
            columns[name] = [str(np.argmax(list(map(roughly, one)))) for one in lists]
        else:
            columns |= {f"{name} {place}": list(own) for place, own in enumerate(zip(*lists, strict=True))}
    return replace(table, columns=columns)


def find_scores(
    table: Table, free: list[str], labels: Collection[str], calls: Sequence[str], options: ReadOptions
) -> Scores:
    """Among the `free` columns. `calls` are the file's predicted classes, if it has them."""
    classes = sorted({*labels, *calls} - {""})
    if options.probability:
        given = dict(_given(rule, table, classes) for rule in options.probability)
        is_of_the_call = list(given) == [OF_THE_CALL] and calls and len(classes) == 2
        return Scores({}, given[OF_THE_CALL]) if is_of_the_call else Scores(given)
    own = {name[len(CALIBRATED) :].strip(): name for name in free if key(name).startswith(CALIBRATED)}
    families = _families([name for name in free if table.is_numeric(name)], classes)
    if set(unify(list(own), classes)) & set(classes):
        return Scores(own)
    named = [family for family in families if set(family) & set(classes)]
    if len(named) == 1 or (named and len(named[0]) > len(named[1])):
        return Scores(named[0])
    if named:
        raise AmbiguityError(
            f"{table.name}: the probabilities could be in several sets of columns.",
            {f"For {listing(family.values(), 2)}": _as_options(family) for family in named},
        )
    if numbered := next((one for one in families if len(one) > 1 and all(map(str.isdecimal, one))), None):
        return Scores(_numbered_classes(table, list(numbered.values()), classes, calls))
    lone = [name for name in free if _OF_NO_CLASS.fullmatch(words(name)) and table.is_numeric(name)]
    if len(lone) == 1:
        return _lone_column(table, lone[0], classes, calls, options)
    if own:
        return Scores(own)  # which are named after no class, as the caller will say
    problem = (
        f"{table.name} has no probability columns, named p_CLASS. Its columns: {listing(table.columns, 30)}. "
        "To test a finished model on scans or measurements, add --run. Or name them: --probability CLASS=COLUMN."
    )
    positive = named_positive(classes) or "CLASS"
    raise AmbiguityError(problem, {f"If it is {name!r}": _as_options({positive: name}) for name in lone})


def read_probabilities(
    table: Table, scores: Scores, classes: list[str], calls: Sequence[str]
) -> tuple[Floats, list[str]]:
    """(rows, classes) of probabilities, and notes on their scale."""
    values, notes = _as_probabilities(table, scores.columns)
    if scores.of_the_call:
        is_called = np.array(calls)[:, None] == np.array(classes)
        note = f"{scores.of_the_call!r} was read as the probability of each row's predicted class."
        return np.where(is_called, values, 1 - values), [*notes, note]
    columns = dict(zip(scores.by_class, values.T, strict=True))
    probabilities = np.column_stack([columns.get(name, 1 - values[:, 0]) for name in classes])
    sums = probabilities.sum(1)
    if (bad := np.flatnonzero(abs(sums - 1) > min(ROUNDING * len(classes), 0.03))).size:
        raise InputError(
            f"{table.name}, row {table.rows[bad[0]]}: the probabilities {listing(scores.columns)} sum to "
            f"{sums[bad[0]]:.3g}, not 1. Give one column for every class, after the softmax."
        )
    return probabilities.clip(0, 1), notes


def _given(rule: str, table: Table, classes: list[str]) -> tuple[str, str]:
    name, _, column = rule.partition("=")
    if not name.strip() or not column.strip():
        raise InputError(f"--probability {rule!r} must look like 'DME=score'.")
    return unify([name.strip()], classes)[0], table.require(column.strip(), "given as --probability")


def _as_options(family: dict[str, str]) -> dict[str, list[str]]:
    return {"probability": [f"{name}={column}" for name, column in family.items()]}


def _families(columns: list[str], classes: list[str]) -> list[dict[str, str]]:
    """Columns that are named alike but for a class, the largest set first."""
    spellings = {words(spelling): name for name in classes for spelling in (name, key(name))}
    families: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for column in columns:
        if words(column) in spellings:
            families["", ""][spellings[words(column)]] = column
        elif parts := _OF_A_CLASS.fullmatch(words(column)):
            before, name, after = parts.groups()
            # A bare column belongs only if it is a class. Otherwise every measurement would.
            if name in spellings or name.isdecimal() or (before + after and not _OF_NO_CLASS.fullmatch(name)):
                families[before, after][spellings.get(name, name)] = column
    return sorted(families.values(), key=len, reverse=True)


def _numbered_classes(table: Table, columns: list[str], classes: list[str], calls: Sequence[str]) -> dict[str, str]:
    """Columns 0, 1, 2 beside named classes. Only the file's own predictions can show which is which."""
    in_order = dict(zip(classes, columns, strict=False))
    if calls and len(columns) == len(classes):
        likeliest = np.column_stack([table.numbers(column) for column in columns]).argmax(1)
        places = pd.Series(likeliest).groupby(list(calls)).unique()
        if len(places) == len(classes) == len({*likeliest}) and all(len(own) == 1 for own in places):
            return {name: columns[own[0]] for name, own in places.items()}
    raise AmbiguityError(
        f"{table.name}: nothing shows which of the classes {listing(classes)} each of {listing(columns)} is for.",
        {"If they are in alphabetical order, as Keras and torchvision number folders": _as_options(in_order)},
    )


def _lone_column(table: Table, column: str, classes: list[str], calls: Sequence[str], options: ReadOptions) -> Scores:
    """One score, such as 'probability'. Whose it is decides whether the AUC is 0.9 or 0.1."""
    values, name = _as_probabilities(table, [column])[0][:, 0], words(column)
    if len(classes) != 2:
        raise InputError(
            f"{table.name} has only the score {column!r}, but the classes {listing(classes)} each need a probability. "
            "In PyCaret, use predict_model(..., raw_score=True)."
        )
    is_second = np.array(calls) == classes[1]
    is_confidence = values.min() >= 0.5
    if is_confidence and calls and name in ("prediction score", "score", "confidence"):  # PyCaret 3's and 2's
        return Scores({}, column)
    if is_second.any() and not is_second.all():
        if values[is_second].min() >= values[~is_second].max():
            return Scores({classes[1]: column})
        if values[is_second].max() <= values[~is_second].min():
            return Scores({classes[0]: column})
        if is_confidence:
            return Scores({}, column)
    positive = unify([options.positive], classes)[0] if options.positive else named_positive(classes)
    says_positive = bool({"pos", "positive"} & set(name.split()))
    # Libraries give the second class in sorted order, and people the disease. Both must be the same one.
    is_customary = positive == classes[1] and not is_confidence and _SAYS_PROBABILITY.search(name)
    if positive and (says_positive or is_customary):
        return Scores({positive: column})
    raise AmbiguityError(
        f"{table.name} has no probability columns named p_CLASS, and nothing shows whose probability {column!r} is.",
        {
            f"If it is that of {one!r}": _as_options({one: column})
            for one in sorted(classes, key=lambda one: one != positive)
        },
    )


def _as_probabilities(table: Table, columns: list[str]) -> tuple[Floats, list[str]]:
    """From probabilities, percentages or logits. One stray value is an error, and no sign of another scale."""
    values = np.column_stack([table.shares(column) for column in columns])
    is_probability = (values >= 0) & (values <= 1 + 1e-6)
    is_named_logit = all("logit" in words(column) for column in columns)
    if is_named_logit or ((values < 0).mean() > 0.05 and (values < 0).sum() > 1):
        valid, scale = abs(values) <= LARGEST_LOGIT, "logits"
        probabilities = special.softmax(values, axis=1) if len(columns) > 1 else special.expit(values)
    elif (values.sum(1) > 2).mean() > 0.25 and np.nanmax(values) > 20:
        valid, scale, probabilities = (values >= 0) & (values <= 100), "percentages", values / 100
    else:
        valid, scale, probabilities = is_probability, "", values
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        cell = table.columns[columns[column]][row]
        wanted = f"one of the {scale} that the others are" if scale else "a probability between 0 and 1"
        raise table.error(columns[column], row, f"{cell!r} is not {wanted}.")
    return probabilities, [f"Read as {scale}: {listing(columns)}."] if scale else []
