"""Finds columns that would leak the outcome: the same by another definition, grader or eye, or its stage or rate."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from scipy import special

from amsler.data.columns import column_kinds as kinds
from amsler.io.tables import Table
from amsler.names import EYE_SPELLINGS, words

MAX_GRADES = 8  # a column with more values than this, and than the outcome, is a measurement
CELLS_SAMPLED = 200  # in which those values are counted
SIGNIFICANCE_LEVEL = 0.01

# Words that two names can share without naming the same thing
_STOP_WORDS = {
    *EYE_SPELLINGS,
    *("eye", "of", "at", "by", "in", "is", "has", "to", "the", "any", "and", "or", "with", "final"),
    *("status", "type", "group", "class", "category", "grade", "stage", "severity", "score", "level", "code", "flag"),
    *("binary", "month", "months", "week", "weeks", "year", "years", "day", "days", "visit", "high", "low"),
    *("macular", "retinal", "visual", "ocular", "optic", "diabetic", "central", "clinical", "oct", "disease"),
}
# Words that turn an outcome's name into that of its size or timing
_QUANTITY_WORDS = {"rate", "slope", "time", "until", "probability", "amount", "letters", "va", "bcva", "value", "raw"}
_EVENT = re.compile(r"progress|conver|recur|respon|improve|worse\w*|clos(ed|ure)|gain|success|fail\w*|outcome|event")
_KNOWN_BEFOREHAND = re.compile(
    r"\b(family|familial|fh|fhx|history|hx|prior|previous|past|baseline|pre\s?op|fellow|duration|age|suspect)\b"
)
_GENERIC_LABEL_NAMES = ("label", "outcome", "target", "class")
_STEMMED_WORD = re.compile(r"^(progress|conver|recur|respon|diagnos|improve)\w*")
_GENERIC_VALUES = re.compile(
    r"yes|no|true|false|(ab)?normal|borderline|positive|negative|present|absent|none|good|poor|high|low|medium"
    r"|mild|moderate|severe|control|other|.|[-\d.,]+"
)


@dataclass(frozen=True)
class Outcome:
    """A table's outcome column, against which its other columns are compared."""

    table: Table
    column: str

    def has_form(self, other: str) -> bool:
        """Whether the `other` column is another form of this outcome."""
        terms = _terms(other)
        if self._is_known_beforehand(other) or self._names_only_subject_of_event(terms):
            return False
        if self._is_same_name(terms):
            return True

        # The remaining signs are weaker, and count only for a column of a few categories.
        cells = self.table.text(other)
        if len(set(cells[:CELLS_SAMPLED]) - {""}) > max(MAX_GRADES, len(self._classes)):
            return False
        if self._starts_with_same_term(terms) or self._has_same_classes(cells):
            return True
        has_related_name = self._is_related_name(terms) or words(other) in _GENERIC_LABEL_NAMES
        return has_related_name and self._is_associated(cells)

    def _is_known_beforehand(self, other: str) -> bool:
        """Whether the other name has a word such as 'history' or 'baseline' that the outcome's name lacks."""
        in_other = set(_KNOWN_BEFOREHAND.findall(words(other)))
        in_outcome = set(_KNOWN_BEFOREHAND.findall(words(self.column)))
        return bool(in_other - in_outcome)

    def _names_only_subject_of_event(self, terms: list[str]) -> bool:
        """'Hole stage' shares a word with 'hole closed', but only another event can be the same outcome."""
        return self._is_event and not _names_event(terms) and set(terms) - _STOP_WORDS <= set(self._terms)

    def _is_same_name(self, terms: list[str]) -> bool:
        """Whether the terms are the outcome's and add nothing but a quantity, as in 'progression rate'."""
        if not self._key_terms or not self._key_terms <= set(terms):
            return False
        return set(terms) <= self._key_terms | _STOP_WORDS | _QUANTITY_WORDS

    def _starts_with_same_term(self, terms: list[str]) -> bool:
        """As 'progression B' and 'progression A' do. For an event, that term must be the event itself."""
        if not terms or not self._terms or terms[0] != self._terms[0]:
            return False
        first = terms[0]
        if first in _STOP_WORDS and len(self._terms) > 1:
            return False
        return not self._is_event or _names_event([first])

    def _has_same_classes(self, cells: list[str]) -> bool:
        """Whether the cells hold several of the outcome's classes, as a second grader's do."""
        return self._has_specific_classes and len(self._classes & kinds.distinct_values(cells)) > 1

    def _is_related_name(self, terms: list[str]) -> bool:
        """An event is related to any other event. Any other outcome is related to names that share a key term."""
        if self._is_event:
            return _names_event(terms)
        return bool(self._key_terms & set(terms))

    def _is_associated(self, cells: list[str]) -> bool:
        """Pearson's chi-squared test against the outcome. It is written out because scipy.stats is slow to import."""
        counts = pd.crosstab(pd.Series(cells), pd.Series(self.table.text(self.column))).to_numpy()
        degrees_of_freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
        if degrees_of_freedom == 0:
            return False
        expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
        statistic = ((counts - expected) ** 2 / expected).sum()
        return bool(special.chdtrc(degrees_of_freedom, statistic) < SIGNIFICANCE_LEVEL)

    @cached_property
    def _terms(self) -> list[str]:
        return _terms(self.column)

    @cached_property
    def _key_terms(self) -> set[str]:
        return set(self._terms) - _STOP_WORDS

    @cached_property
    def _is_event(self) -> bool:
        return _names_event(self._terms)

    @cached_property
    def _classes(self) -> set[str]:
        return kinds.distinct_values(self.table.text(self.column))

    @cached_property
    def _has_specific_classes(self) -> bool:
        """Any column may say yes and no, but only a diagnosis says glaucoma."""
        return not all(_GENERIC_VALUES.fullmatch(name) for name in self._classes)


def _terms(column: str) -> list[str]:
    """The name's word stems, without numbers or lone letters, so that 'PLR2' and 'PLR3' agree."""
    terms = re.findall(r"[^\W\d_]{2,}", words(column))
    return [_STEMMED_WORD.sub(r"\1", term) for term in terms]


def _names_event(terms: list[str]) -> bool:
    return any(_EVENT.fullmatch(term) for term in terms)
