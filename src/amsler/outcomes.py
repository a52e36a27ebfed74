"""Infers from the names of the classes which is healthy, and which is positive."""

import re
from collections.abc import Sequence

from amsler.errors import AmbiguityError, InputError, listing
from amsler.names import key, unify, words

_HEALTHY_WORD = (
    r"normals?|healthy|controls?|unaffected|hcs?|nc|ctrl|ctl|wnl|nl|nml|norm|age matched"
    r"|normales?|san[oa]s?|saines?|sains?|gesund|gezond|saud[aá]vel|controles?|kontrollen?|t[eé]moins?"
)
# Whole names only: 'Normal tension glaucoma' and 'Non-proliferative DR' are diseases.
_HEALTHY = re.compile(
    rf"({_HEALTHY_WORD})( ({_HEALTHY_WORD}|eyes?|group|subjects?|volunteers?|retina|macula|fundus|oct|scans?))*"
    r"|healthy .+|正常|健康|对照|正常人|正常组|对照组|정상|норма"
)
_NEGATIVE = re.compile(r"neg|negative|no|none|false|absent|benign|good|stable|ndr|nein|non|não|(no|without) .+")
_AFFIRMATIVE = re.compile(r"pos|positive|yes|true|present|cases?|patients?|sick|diseased?|abnormal|affected")
_NEGATION = re.compile(r"(?:.* )?(?:non ?|not |no |without |in(?=active))(?P<rest>\w.*)")
_DISEASE = re.compile(r".*\b(glaucoma|poag|n?p?dr|retinopathy|amd|dme|cnv|neuropathy|o?edema)\b.*")
_BINARY_CODES = ({"0", "1"}, {"-1", "1"}, {"n", "y"})
_POSITIVE_CODES = ("1", "y")
_STEM_LETTERS = 5  # words that start with so many equal letters are taken as one: 'progressor' and 'progressing'


def healthy_class(classes: Sequence[str]) -> str | None:
    """The class whose name says that there is no disease, or None unless there is exactly one."""
    for pattern in (_HEALTHY, _NEGATIVE):
        matching = [name for name in classes if pattern.fullmatch(_class_words(name))]
        if matching:
            return matching[0] if len(matching) == 1 else None
    return None


def named_positive(classes: Sequence[str]) -> str | None:
    """The positive one of two classes, or None if their names do not show which it is."""
    if len(classes) != 2:
        return None
    if healthy := healthy_class(classes):
        return _other_class(classes, healthy)
    by_key = {key(name): name for name in classes}
    if set(by_key) in _BINARY_CODES:
        return next(name for code, name in by_key.items() if code in _POSITIVE_CODES)
    first, second = classes
    for name, other in ((first, second), (second, first)):
        is_signed = name.endswith("+") and other.endswith(("-", "−"))
        if is_signed or _negates(other, name) or _AFFIRMATIVE.fullmatch(_class_words(name)):
            return name
    return None


def positive_class(classes: Sequence[str], wanted: str | None = None, hint: str | None = None) -> str | None:
    """The class that sensitivity refers to, or None unless there are two classes.

    It is the first of these: `wanted` (the option --positive), the class that the names show, `hint`, and a guess.
    """
    if wanted is not None:
        [wanted] = unify([wanted], classes)
        if len(classes) != 2 or wanted not in classes:
            raise InputError(f"--positive {wanted!r} must be one of two classes; found {listing(classes)}.")
        return wanted
    if len(classes) != 2:
        return None
    return named_positive(classes) or hint or _guess_positive(classes)


def settle_positive(
    classes: Sequence[str], wanted: str | None, sensitivity: float | None, hint: str | None = None
) -> tuple[str | None, list[str]]:
    """The `positive_class`, and a note for the reader if it is a guess.

    If it is a guess and a target `sensitivity` is given, this raises: the threshold could be tuned for the wrong class.
    """
    positive = positive_class(classes, wanted, hint)
    if positive is None or wanted or hint or named_positive(classes):
        return positive, []
    other = _other_class(classes, positive)
    doubt = f"The names {listing(classes)} do not tell which class is positive."
    if sensitivity:
        choices = {f"To find {name!r}": {"positive": name} for name in (positive, other)}
        raise AmbiguityError(f"{doubt} Say whose --sensitivity is meant.", choices)
    note = (
        f"{doubt} Sensitivity is the share of {positive!r} found, and specificity that of {other!r}. "
        "--positive swaps them."
    )
    return positive, [note]


def _guess_positive(classes: Sequence[str]) -> str:
    """The class that is named after a disease. If none or both are, the one that sorts last."""
    diseases = [name for name in classes if _DISEASE.fullmatch(_class_words(name))]
    return max(diseases or classes)


def _other_class(classes: Sequence[str], name: str) -> str:
    return next(other for other in classes if other != name)


def _class_words(name: str) -> str:
    """The name as lower-case words, without a code in front: '0 - Normal' becomes 'normal'."""
    return re.sub(r"^\d+ ", "", words(name))


def _negates(name: str, other: str) -> bool:
    """Whether `name` is the negation of `other`, as 'non-DON' is of 'DON', and 'DM without DR' of 'DM with DR'."""
    negation = _NEGATION.fullmatch(_class_words(name))
    other_words = _class_words(other)
    if not negation or _NEGATION.fullmatch(other_words):
        return False
    negated_stem = negation["rest"].split()[0][:_STEM_LETTERS]
    return any(word.startswith(negated_stem) for word in other_words.split())
