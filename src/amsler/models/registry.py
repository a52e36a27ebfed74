"""Every model by name. A model listed here is enrolled in the contract test."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from amsler.config import ModelOptions
from amsler.data.imaging.preprocessing import STRETCHED
from amsler.data.imaging.scans import RETINA
from amsler.errors import InputError, listing
from amsler.models.image import auto, train_config
from amsler.models.image.backbone import ArchitectureConfig
from amsler.models.image.frozen import FrozenModel, fit_frozen
from amsler.models.image.network import NetworkModel, fit_network
from amsler.models.interface import FitResult, Model, Task
from amsler.models.tabular.default_boosters import DEFAULT_BOOSTERS
from amsler.models.tabular.fitting import fit_table
from amsler.models.tabular.forest import FORESTS
from amsler.models.tabular.linear import LOGISTIC_REGRESSIONS, logistic_regressions
from amsler.models.tabular.model import TableModel
from amsler.models.tabular.optidon.ensemble import fit_optidon
from amsler.models.tabular.screen import fit_screen
from amsler.recipes import Kind

TIMM = "timm:"
FitFunction = Callable[[Task], FitResult]


@dataclass(frozen=True)
class ModelSpec:
    """How to make one of the models that `--model` names."""

    name: str
    kind: Kind
    fit: FitFunction
    architecture: ArchitectureConfig | None = None  # of the network that a model of scans starts from
    # For a model too costly for inner folds and a refit: how the folds' models become the final one.
    average: Callable[[Sequence[Model]], Model] | None = None
    libraries: tuple[str, ...] = ()  # whose versions a run records

    def initial(self, options: ModelOptions, classes: int, seed: int) -> NetworkModel | None:
        """The network before any training, which all folds start from."""
        if self.architecture is None:
            return None
        return NetworkModel.untrained(self.architecture, options, classes, seed)


_IMAGE_LIBRARIES = ("pillow", "torch", "timm")
_BOOSTER_LIBRARIES = ("lightgbm", "xgboost", "xgboost-cpu", "catboost", "optuna")


def _trained(name: str, architecture: ArchitectureConfig, fit: FitFunction) -> ModelSpec:
    return ModelSpec(name, "scans", fit, architecture, NetworkModel.mean_of, _IMAGE_LIBRARIES)


def _network(name: str, architecture: ArchitectureConfig, config: train_config.TrainConfig) -> ModelSpec:
    return _trained(name, architecture, partial(fit_network, config=config))


def _frozen(name: str, architecture: ArchitectureConfig, fit_head: FitFunction, *libraries: str) -> ModelSpec:
    fit = partial(fit_frozen, fit_head=fit_head)
    return ModelSpec(name, "scans", fit, architecture, libraries=(*_IMAGE_LIBRARIES, *libraries))


_VGG16 = ArchitectureConfig("vgg16", "vgg16.tv_in1k", cached=True)
_CONVNEXT = ArchitectureConfig("pooled", "convnext_pico.d1_in1k", STRETCHED, cached=True)
_fit_linear_probe = partial(fit_table, candidates=logistic_regressions(0.001, 0.003, 0.01, 0.03, 0.1))
_fit_default_table = partial(fit_table, candidates=LOGISTIC_REGRESSIONS, defaults=DEFAULT_BOOSTERS)
MODELS = [
    _trained("auto", auto.ARCHITECTURE, auto.fit_auto),
    _frozen("frozen", _CONVNEXT, _fit_linear_probe),
    _frozen("screen", replace(_VGG16, one_unit=True), fit_screen, "lightgbm"),
    _network("cnn", ArchitectureConfig("cnn"), train_config.CNN),
    _network("cnn-aug", ArchitectureConfig("cnn"), train_config.AUGMENTED_CNN),
    _network("vgg16-mlp", replace(_VGG16, architecture="vgg16-mlp"), train_config.MLP),
    _network("densenet201", ArchitectureConfig("densenet201", blocks=1), train_config.FOCAL),
    _network("fusion", ArchitectureConfig("fusion"), train_config.FOCAL),
    ModelSpec("auto", "table", _fit_default_table, libraries=("lightgbm",)),
    ModelSpec("lr", "table", partial(fit_table, candidates=LOGISTIC_REGRESSIONS)),
    ModelSpec("rf", "table", partial(fit_table, candidates=FORESTS)),
    ModelSpec("screen", "table", fit_screen, libraries=("lightgbm",)),
    ModelSpec("optidon", "table", fit_optidon, libraries=_BOOSTER_LIBRARIES),
]
FAMILIES: dict[str, type[Model]] = {family.family: family for family in (TableModel, FrozenModel, NetworkModel)}


def find_model(name: str, kind: Kind) -> ModelSpec:
    if kind == "scans" and name.startswith(TIMM):
        from amsler.models.image.nets.weights import has_batch_norm

        timm_name = name.removeprefix(TIMM)
        config = train_config.BATCH_NORM_FINE_TUNING if has_batch_norm(timm_name) else train_config.FINE_TUNING
        return _network(name, ArchitectureConfig("timm", timm_name), config)
    specs = {spec.name: spec for spec in MODELS if spec.kind == kind}
    if name not in specs:
        names = [*specs, f"{TIMM}NAME"] if kind == "scans" else list(specs)
        data = "scans" if kind == "scans" else "a table"
        raise InputError(f"There is no model {name!r} for {data}. Choose from {listing(names, 30)}.")
    return specs[name]


def needs_flattening(names: Collection[str]) -> bool:
    """Whether any of these models, given scans, would train on flattened retinas."""
    architectures = [spec.architecture for spec in MODELS if spec.name in names and spec.architecture]
    return any(architecture.preparation == RETINA for architecture in architectures)
