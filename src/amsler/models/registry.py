"""Every model by name. An entry here is enrolled in the contract test."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from amsler.data.preparation import EVENED, PLAIN
from amsler.errors import InputError, listing
from amsler.models.optidon.ensemble import fit_optidon
from amsler.models.protocol import Fit, Model, Settings, Task
from amsler.models.scans import regimens
from amsler.models.scans.auto import BLUEPRINT, fit_auto
from amsler.models.scans.frozen import FrozenModel, fit_frozen
from amsler.models.scans.network import NetworkModel, fit_network
from amsler.models.tables.forest import FORESTS
from amsler.models.tables.gentle import GENTLE_BOOSTERS
from amsler.models.tables.linear import LOGISTIC_REGRESSIONS, logistic_regressions
from amsler.models.tables.screen import fit_screen
from amsler.models.tables.tabular import TableModel, fit_table
from amsler.recipes import Kind

TIMM = "timm:"


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    fit: Callable[[Task], Fit]
    is_network: bool = False  # too costly for inner folds and a refit
    blueprint: Settings | None = None  # of the network that a model of scans starts from


def _network(name: str, blueprint: Settings, regimen: regimens.Regimen) -> Entry:
    return Entry(name, "scans", partial(fit_network, regimen=regimen), True, {"preparation": PLAIN} | blueprint)


def _frozen(name: str, blueprint: Settings, fit_head: Callable[[Task], Fit]) -> Entry:
    return Entry(name, "scans", partial(fit_frozen, fit_head=fit_head), False, blueprint | {"cached": True})


_VGG16 = {"architecture": "vgg16", "name": "vgg16.tv_in1k", "preparation": PLAIN, "cached": True}
_QUICK = {"architecture": "pooled", "name": "convnext_pico.d1_in1k", "preparation": EVENED}
ENTRIES = [
    Entry("auto", "scans", fit_auto, True, BLUEPRINT),
    _frozen("frozen", _QUICK, partial(fit_table, candidates=logistic_regressions(0.001, 0.003, 0.01, 0.03, 0.1))),
    _frozen("screen", _VGG16 | {"one_unit": True}, fit_screen),
    _network("cnn", {"architecture": "cnn"}, regimens.CNN),
    _network("cnn-aug", {"architecture": "cnn"}, regimens.AUGMENTED_CNN),
    _network("vgg16-mlp", _VGG16 | {"architecture": "vgg16-mlp"}, regimens.MLP),
    _network("densenet201", {"architecture": "densenet201", "blocks": 1}, regimens.FOCAL),
    _network("fusion", {"architecture": "fusion"}, regimens.FOCAL),
    Entry("auto", "table", partial(fit_table, candidates=LOGISTIC_REGRESSIONS, favourites=GENTLE_BOOSTERS)),
    Entry("lr", "table", partial(fit_table, candidates=LOGISTIC_REGRESSIONS)),
    Entry("rf", "table", partial(fit_table, candidates=FORESTS)),
    Entry("screen", "table", fit_screen),
    Entry("optidon", "table", fit_optidon),
]
FAMILIES: dict[str, type[Model]] = {one.family: one for one in (TableModel, FrozenModel, NetworkModel)}


def find_entry(name: str, kind: Kind) -> Entry:
    if kind == "scans" and name.startswith(TIMM):
        from amsler.models.nets.weights import has_batch_norm

        regimen = regimens.BOLD_FINE_TUNING if has_batch_norm(name.removeprefix(TIMM)) else regimens.FINE_TUNING
        return _network(name, {"architecture": "timm", "name": name.removeprefix(TIMM)}, regimen)
    entries = {entry.name: entry for entry in ENTRIES if entry.kind == kind}
    if name not in entries:
        data, names = ("scans", [*entries, f"{TIMM}NAME"]) if kind == "scans" else ("a table", [*entries])
        raise InputError(f"There is no model {name!r} for {data}. Choose from {listing(names, 30)}.")
    return entries[name]
