"""Columns that are the outcome over again: by another definition, grader or eye, or as its stage or rate."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from scipy import special

from amsler.io.tables import Table
from amsler.names import EYE_SPELLINGS, key, words

MOST_GRADES = 8
CHANCE = 0.01

# Words that two names share without naming one thing
_EMPTY_WORDS = {
    *EYE_SPELLINGS,
    *("eye", "of", "at", "by", "in", "is", "has", "to", "the", "any", "and", "or", "with", "final"),
    *("status", "type", "group", "class", "category", "grade", "stage", "severity", "score", "level", "code", "flag"),
    *("binary", "month", "months", "week", "weeks", "year", "years", "day", "days", "visit", "high", "low"),
    *("macular", "retinal", "visual", "ocular", "optic", "diabetic", "central", "clinical", "oct", "disease"),
}
_DEGREES = {"rate", "slope", "time", "until", "probability", "amount", "letters", "va", "bcva", "value", "raw"}
_EVENT = re.compile(r"progress|conver|recur|respon|improve|worse\w*|clos(ed|ure)|gain|success|fail\w*|outcome|event")
_KNOWN_BEFOREHAND = re.compile(
    r"\b(family|familial|fh|fhx|history|hx|prior|previous|past|baseline|pre\s?op|fellow|duration|age|suspect)\b"
)
_ORDINARY_VALUES = re.compile(
    r"yes|no|true|false|(ab)?normal|borderline|positive|negative|present|absent|none|good|poor|high|low|medium"
    r"|mild|moderate|severe|control|other|.|[-\d.,]+"
)


@dataclass(frozen=True)
class Outcome:
    table: Table
    column: str

    def has_form(self, other: str) -> bool:
        name = words(other)
        if set(_KNOWN_BEFOREHAND.findall(name)) - set(_KNOWN_BEFOREHAND.findall(words(self.column))):
            return False
        own, its = self._terms, _terms(other)
        # 'Hole closed' shares a word with 'hole stage', but only another event can be the same outcome.
        is_event, is_also_event = (any(map(_EVENT.fullmatch, terms)) for terms in (own, its))
        if is_event and not is_also_event and set(its) - _EMPTY_WORDS <= set(own):
            return False
        meaningful = [term for term in own if term not in _EMPTY_WORDS]
        shared = set(meaningful) & set(its)
        if meaningful and shared == set(meaningful) and set(its) <= shared | _EMPTY_WORDS | _DEGREES:
            return True  # 'progression rate'
        cells = self.table.text(other)
        if len(set(cells[:200]) - {""}) > max(MOST_GRADES, len(self._classes)):
            return False
        starts_alike = own and its and own[0] == its[0] and (own[0] in shared or len(own) == 1)
        if starts_alike and (not is_event or _EVENT.fullmatch(own[0])):
            return True  # 'progression B'
        if self._has_telling_classes and len(self._classes & set(map(key, set(cells)))) > 1:
            return True  # a second grader
        is_like = (
            (shared and not is_event) or (is_event and is_also_event) or name in ("label", "outcome", "target", "class")
        )
        return bool(is_like) and self._goes_with(cells)

    def _goes_with(self, cells: list[str]) -> bool:
        counts = pd.crosstab(pd.Series(cells), pd.Series(self.table.text(self.column))).to_numpy()
        expected = counts.sum(1, keepdims=True) * counts.sum(0) / counts.sum()
        freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
        return bool(freedom and special.chdtrc(freedom, ((counts - expected) ** 2 / expected).sum()) < CHANCE)

    @cached_property
    def _terms(self) -> list[str]:
        return _terms(self.column)

    @cached_property
    def _classes(self) -> set[str]:
        return set(map(key, set(self.table.text(self.column)))) - {""}

    @cached_property
    def _has_telling_classes(self) -> bool:
        """Any column may say yes and no, but only a diagnosis says glaucoma."""
        return not all(map(_ORDINARY_VALUES.fullmatch, self._classes))


def _terms(column: str) -> list[str]:
    """The name's words without numbers or lone letters, so that 'PLR2' and 'PLR3' agree."""
    terms = re.findall(r"[^\W\d_]{2,}", words(column))
    return [re.sub(r"^(progress|conver|recur|respon|diagnos|improve)\w*", r"\1", term) for term in terms]
