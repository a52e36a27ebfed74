"""What the names of the classes tell: which is healthy, and which is positive."""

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
_CODED = ({"0", "1"}, {"-1", "1"}, {"n", "y"})  # the second of each pair is positive


def healthy_class(classes: Sequence[str]) -> str | None:
    """The one class whose name says that there is no disease."""
    for pattern in (_HEALTHY, _NEGATIVE):
        if found := [name for name in classes if pattern.fullmatch(_words(name))]:
            return found[0] if len(found) == 1 else None
    return None


def named_positive(classes: Sequence[str]) -> str | None:
    """Of two classes, the positive one if their names tell."""
    if len(classes) != 2:
        return None
    if healthy := healthy_class(classes):
        return next(name for name in classes if name != healthy)
    keys = {key(name): name for name in classes}
    if set(keys) in _CODED:
        return next(name for code, name in keys.items() if code in ("1", "y"))
    for name, other in (classes, classes[::-1]):
        is_signed = name.endswith("+") and other.endswith(("-", "−"))
        if is_signed or _negates(other, name) or _AFFIRMATIVE.fullmatch(_words(name)):
            return name
    return None


def positive_class(classes: Sequence[str], wanted: str | None = None, hint: str | None = None) -> str | None:
    """Of two classes, the one that sensitivity refers to."""
    if wanted is not None:
        [wanted] = unify([wanted], classes)
        if len(classes) != 2 or wanted not in classes:
            raise InputError(f"--positive {wanted!r} must be one of two classes; found {listing(classes)}.")
        return wanted
    if len(classes) != 2:
        return None
    likeliest = max(classes, key=lambda name: (bool(_DISEASE.fullmatch(_words(name))), name))
    return named_positive(classes) or hint or likeliest


def settle_positive(
    classes: Sequence[str], wanted: str | None, sensitivity: float | None, hint: str | None = None
) -> tuple[str | None, list[str]]:
    """The positive class, with a note if it is a guess. No threshold is tuned for a guessed class's sensitivity."""
    positive = positive_class(classes, wanted, hint)
    if positive is None or wanted or hint or named_positive(classes):
        return positive, []
    other = next(name for name in classes if name != positive)
    doubt = f"The names {listing(classes)} do not tell which class is positive."
    if sensitivity:
        choices = {f"To find {name!r}": {"positive": name} for name in (positive, other)}
        raise AmbiguityError(f"{doubt} Say whose --sensitivity is meant.", choices)
    return positive, [
        f"{doubt} Sensitivity is the share of {positive!r} found, and specificity that of {other!r}. "
        "--positive swaps them."
    ]


def _words(name: str) -> str:
    """Without a number in front, as in '0 - Normal'."""
    return re.sub(r"^\d+ ", "", words(name))


def _negates(name: str, other: str) -> bool:
    """As 'non-DON' does 'DON', and 'DM without DR' does 'DM with DR'."""
    negation = _NEGATION.fullmatch(_words(name))
    if not negation or _NEGATION.fullmatch(_words(other)):
        return False
    return any(word.startswith(negation["rest"].split()[0][:5]) for word in _words(other).split())
