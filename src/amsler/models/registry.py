"""Every model by name. An entry here is enrolled in the contract test."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from amsler.data.imaging.preprocessing import EVENED, PLAIN
from amsler.errors import InputError, listing
from amsler.models.image import train_config
from amsler.models.image.auto import BLUEPRINT, fit_auto
from amsler.models.image.frozen import FrozenModel, fit_frozen
from amsler.models.image.network import NetworkModel, fit_network
from amsler.models.interface import FitResult, Model, Settings, Task
from amsler.models.tabular.default_boosters import DEFAULT_BOOSTERS
from amsler.models.tabular.forest import FORESTS
from amsler.models.tabular.linear import LOGISTIC_REGRESSIONS, logistic_regressions
from amsler.models.tabular.model import TableModel, fit_table
from amsler.models.tabular.optidon.ensemble import fit_optidon
from amsler.models.tabular.screen import fit_screen
from amsler.recipes import Kind

TIMM = "timm:"


@dataclass(frozen=True)
class ModelSpec:
    name: str
    kind: Kind
    fit: Callable[[Task], FitResult]
    is_network: bool = False  # too costly for inner folds and a refit
    blueprint: Settings | None = None  # of the network that a model of scans starts from


def _network(name: str, blueprint: Settings, regimen: train_config.TrainConfig) -> ModelSpec:
    return ModelSpec(name, "scans", partial(fit_network, regimen=regimen), True, {"preparation": PLAIN} | blueprint)


def _frozen(name: str, blueprint: Settings, fit_head: Callable[[Task], FitResult]) -> ModelSpec:
    return ModelSpec(name, "scans", partial(fit_frozen, fit_head=fit_head), False, blueprint | {"cached": True})


_VGG16 = {"architecture": "vgg16", "name": "vgg16.tv_in1k", "preparation": PLAIN, "cached": True}
_QUICK = {"architecture": "pooled", "name": "convnext_pico.d1_in1k", "preparation": EVENED}
MODELS = [
    ModelSpec("auto", "scans", fit_auto, True, BLUEPRINT),
    _frozen("frozen", _QUICK, partial(fit_table, candidates=logistic_regressions(0.001, 0.003, 0.01, 0.03, 0.1))),
    _frozen("screen", _VGG16 | {"one_unit": True}, fit_screen),
    _network("cnn", {"architecture": "cnn"}, train_config.CNN),
    _network("cnn-aug", {"architecture": "cnn"}, train_config.AUGMENTED_CNN),
    _network("vgg16-mlp", _VGG16 | {"architecture": "vgg16-mlp"}, train_config.MLP),
    _network("densenet201", {"architecture": "densenet201", "blocks": 1}, train_config.FOCAL),
    _network("fusion", {"architecture": "fusion"}, train_config.FOCAL),
    ModelSpec("auto", "table", partial(fit_table, candidates=LOGISTIC_REGRESSIONS, favourites=DEFAULT_BOOSTERS)),
    ModelSpec("lr", "table", partial(fit_table, candidates=LOGISTIC_REGRESSIONS)),
    ModelSpec("rf", "table", partial(fit_table, candidates=FORESTS)),
    ModelSpec("screen", "table", fit_screen),
    ModelSpec("optidon", "table", fit_optidon),
]
FAMILIES: dict[str, type[Model]] = {one.family: one for one in (TableModel, FrozenModel, NetworkModel)}


def find_model(name: str, kind: Kind) -> ModelSpec:
    if kind == "scans" and name.startswith(TIMM):
        from amsler.models.image.nets.weights import has_batch_norm

        regimen = train_config.BOLD_FINE_TUNING if has_batch_norm(name.removeprefix(TIMM)) else train_config.FINE_TUNING
        return _network(name, {"architecture": "timm", "name": name.removeprefix(TIMM)}, regimen)
    entries = {entry.name: entry for entry in MODELS if entry.kind == kind}
    if name not in entries:
        data, names = ("scans", [*entries, f"{TIMM}NAME"]) if kind == "scans" else ("a table", [*entries])
        raise InputError(f"There is no model {name!r} for {data}. Choose from {listing(names, 30)}.")
    return entries[name]
