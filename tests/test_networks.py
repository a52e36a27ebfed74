"""The papers' networks, the training loop, and heat maps."""

from dataclasses import replace
from pathlib import Path

import made
import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torchvision.transforms.v2 import functional as transforms

import amsler
from amsler import InputError
from amsler.config import Machine, ModelOptions
from amsler.models.image import train_config
from amsler.models.image.backbone import ArchitectureConfig
from amsler.models.image.nets import architectures, augmentation, checkpoint, loop, weights, winograd
from amsler.models.image.nets.device import Device
from amsler.models.image.nets.ensemble import Ensemble, fold_batch_norms
from amsler.models.image.network import fit_network
from amsler.models.registry import find_model

pytestmark = pytest.mark.usefixtures("no_figures")
TINY = made.TINY


def blank(architecture, **more):
    return architectures.build(ArchitectureConfig(architecture, classes=4, **more), False)


def dense(module):
    return [(one.in_features, one.out_features) for one in module.modules() if isinstance(one, nn.Linear)]


def own_weights(name):
    torch.manual_seed(0)
    save_file(timm.create_model(name).state_dict(), path := Path(f"{name}.safetensors"))
    return path


@pytest.mark.parametrize(
    ("architecture", "more", "layers", "dropout"),
    [
        ("cnn", {}, [(64 * 56 * 56, 512), (512, 4)], []),
        ("vgg16-mlp", {"name": "vgg16.tv_in1k"}, [(25088, 256), (256, 4)], [0.3]),
        ("densenet201", {"blocks": 1}, [(1920, 512), (512, 4)], [0.3]),
        ("fusion", {}, [(1536, 256), (2048, 256), (256, 768), (512, 256), (256, 4)], [0.3, 0.3, 0.4]),
    ],
)
def test_the_papers_shapes(architecture, more, layers, dropout):
    network = blank(architecture, **more)
    assert dense(network.trained) == layers
    assert [one.p for one in network.trained.modules() if isinstance(one, nn.Dropout)] == dropout
    assert network.to("meta")(torch.zeros(2, 224, 224, device="meta")).shape == (2, 4)


@pytest.mark.parametrize(("blocks", "first"), [(1, "denseblock4"), (2, "denseblock3")])
def test_densenet_trains_its_last_blocks(blocks, first):
    parts = dict(timm.create_model("densenet201").features.named_children())
    expected = list(parts.values())[list(parts).index(first) :]
    trained = blank("densenet201", blocks=blocks).trained[0]
    assert [one.shape for one in trained.parameters()] == [one.shape for part in expected for one in part.parameters()]


def test_vgg16_features_equal_the_plain_networks():
    scans = made.read(made.scan_folder("scans", patients=1, each=1)).dataset.scans
    backbone = find_model("vgg16-mlp", "scans").initial(ModelOptions(), 2, 0).backbone
    pictures = [Image.open(path).convert("RGB").resize((224, 224), 2) for path in sorted(Path("scans").rglob("*.png"))]
    batch = torch.stack([transforms.to_image(one) for one in pictures]) / 255
    batch = transforms.normalize(batch, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    with torch.no_grad():
        expected = weights.create("vgg16.tv_in1k", True).features(batch).flatten(1).numpy()
    assert abs(backbone.loader(scans, Machine())(np.arange(2)) - expected).max() < 1e-4 * expected.max()


@pytest.mark.parametrize("size", [(4, 4), (7, 9), (14, 14), (1, 5), (50, 61)])
def test_winograd_equals_a_convolution(size):
    layer, pictures = nn.Conv2d(128, 6, 3, padding=1).requires_grad_(False), torch.randn(3, 128, *size)
    expected = layer(pictures)
    fast = winograd.speed_up([[layer]])
    assert isinstance(fast[0][0], winograd.WinogradConv)
    torch.testing.assert_close(fast(pictures), expected, atol=5e-5, rtol=0)


@pytest.mark.parametrize(
    "odd", [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}]
)
def test_other_convolutions_are_left_as_they_are(odd):
    assert type(winograd.speed_up([[nn.Conv2d(64, 64, 3, **{"padding": 1} | odd)]])[0][0]) is nn.Conv2d


@pytest.mark.parametrize(("architecture", "name"), [("auto", "resnet18"), ("timm", "resnet26d")])
def test_networks_optimized_for_the_cpu_answer_as_before(architecture, name):
    torch.manual_seed(0)
    networks, images = [blank(architecture, name=name) for _ in range(2)], 255 * torch.rand(3, 70, 90)
    for layer in (one for network in networks for one in network.modules()):
        if isinstance(layer, nn.BatchNorm2d | nn.Linear):
            nn.init.uniform_(layer.weight, -1, 1)  # some start at 0, which would hide what comes before them
    plain, quick = Ensemble(networks, mirrored=True), Ensemble(networks, mirrored=True)
    assert not plain.optimize_for_cpu(scans=3) and quick.optimize_for_cpu(scans=100)
    assert [any(type(one) is winograd.WinogradConv for one in own.modules()) for own in (plain, quick)] == [False, True]
    with torch.no_grad():
        torch.testing.assert_close(quick(images), plain(images), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", ["resnet18", "resnet26d", "resnet50_gn"])
def test_folding_batch_norms_changes_no_answer(name):
    network, pictures = timm.create_model(name, zero_init_last=False), torch.randn(4, 3, 64, 64)
    with torch.no_grad():
        network(pictures)  # moves the norms' statistics
        expected = network.eval()(pictures)
        fold_batch_norms(network)
        torch.testing.assert_close(network(pictures), expected, atol=1e-4, rtol=1e-4)
    assert not isinstance(network.layer1[0].bn1, nn.BatchNorm2d)


def test_focal_loss():
    logits, labels = torch.randn(50, 4), torch.arange(50) % 4
    plain = nn.functional.cross_entropy(logits, labels, reduction="none")
    torch.testing.assert_close(loop.focal_loss(logits, labels, torch.ones(4), 0), plain)
    right, alpha = logits.softmax(1)[range(50), labels], torch.tensor([0.5, 1, 2, 0.5])
    torch.testing.assert_close(
        loop.focal_loss(logits, labels, alpha, 2), -alpha[labels] * (1 - right) ** 2 * right.log()
    )
    assert loop.class_weights(np.array([0, 0, 0, 1])).tolist() == [0.5, 1.5]


def test_the_cosine_schedule_is_torchs():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 15)
    for epoch in range(15):
        assert train_config.FOCAL.learning_rate_at(epoch, 0.7) == pytest.approx(schedule.get_last_lr()[0])
        optimiser.step()
        schedule.step()


def test_augmentation_mirrors_and_turns_but_never_upends():
    torch.manual_seed(0)
    images = torch.zeros(200, 64, 64)
    images[:, 10:14, 10:14] = 200
    same = augmentation.augment(images, train_config.Augmentation())
    mirrored = (same - images.flip(2)).abs().amax((1, 2)) < 0.1
    assert (mirrored ^ ((same - images).abs().amax((1, 2)) < 0.1)).all() and 70 < mirrored.sum() < 130
    brightest = augmentation.augment(images, train_config.FOCAL.augmentation).flatten(1).argmax(1)
    angles = torch.atan2(31.5 - brightest // 64, (brightest % 64 - 31.5).abs()).rad2deg()
    assert 26 < angles.min() < 35 and 55 < angles.max() < 64


def test_frozen_layers_stay_frozen_and_the_others_move():
    task = made.task(made.scan_folder("scans", patients=4, each=1), epochs=1)
    config = ArchitectureConfig("densenet201", blocks=1, classes=2)
    network, before = (architectures.build(config, True) for _ in range(2))
    feed = loop.Feed(network, Device.of(Machine(jobs=2)), lambda rows: task.dataset.scans[rows].pixels(), False)
    loop.train(feed, task, replace(train_config.FOCAL, epochs=1))
    moved = {name: not one.cpu().equal(before.state_dict()[name]) for name, one in network.state_dict().items()}
    assert not any(value for name, value in moved.items() if name.startswith("frozen"))
    assert all(value for name, value in moved.items() if name.startswith("trained") and name.endswith("weight"))


def test_early_stopping_keeps_the_best_epoch():
    task = made.task(made.scan_folder("scans", patients=8), model=f"timm:{TINY}", weights=own_weights(TINY))
    config = replace(train_config.FINE_TUNING, epochs=40, patience=2, learning_rate=0.01)
    fit = fit_network(task, config)
    best = fit.details["best_epoch"]
    assert (best, len(fit.history)) == (fit.history["val_accuracy"].argmax() + 1, best + 2)
    _, val = task.inner_splits[0]
    right = fit.model.predict_proba(task.dataset[val], task.machine)[np.arange(len(val)), task.labels[val]]
    assert -np.log(right).mean() == pytest.approx(fit.history["val_loss"][best - 1], abs=0.02)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), made.slow(OSError(28, "No space left on device"))])
def test_a_stopped_run_goes_on_and_gives_the_same_predictions(monkeypatch, failure):
    scans = made.scan_folder("scans", patients=10)
    settings = {"model": f"timm:{TINY}", "weights": own_weights(TINY), "epochs": 3, "folds": 2}
    whole, save, saves = amsler.train(scans, out="whole", **settings), checkpoint.Checkpoint.save, []

    def count_and_fail_once(self):
        saves.append(len(self.history))
        if len(saves) == 6:
            raise failure
        save(self)

    monkeypatch.setattr(checkpoint.Checkpoint, "save", count_and_fail_once)
    with pytest.raises(type(failure)):
        amsler.train(scans, out="broken", **settings)
    with pytest.raises(InputError, match="unfinished run"):
        amsler.train(scans, out="broken", seed=1, **settings)
    resumed = amsler.train(scans, out="broken", **settings)
    assert saves == [1, 2, 3, 1, 2, 3, 3]
    for name in ("predictions.csv", "history.csv", f"models/timm-{TINY}/weights.safetensors"):
        assert (resumed.folder / name).read_bytes() == (whole.folder / name).read_bytes()
    assert not (resumed.folder / ".unfinished").exists()


def test_with_folds_the_stored_network_is_their_mean():
    scans, other = made.scan_folder("scans", patients=10), made.scan_folder("other", patients=3)
    run = amsler.train(scans, model=f"timm:{TINY}", weights=own_weights(TINY), epochs=1, folds=2, external=other)
    model, inputs = run.model.classifier.model, made.read(other).dataset
    each = [replace(model, members=[one]).predict_proba(inputs, Machine()) for one in model.members]
    external = run.predictions.query("split == 'external'")
    assert len(each) == 2 and not np.allclose(*each)
    np.testing.assert_allclose(external["raw_NORMAL"], np.mean(each, 0)[:, 1], atol=1e-6)
    rows = run.predictions.query("split != 'external'")
    assert rows.groupby(["fold", "patient"])["split"].nunique().max() == 1
    assert "Most confident" in run.report.read_text()


def test_own_weights_are_used_and_wrong_ones_named():
    path = own_weights(TINY)
    network = architectures.build(ArchitectureConfig("timm", TINY, classes=2), path)
    torch.manual_seed(0)
    assert network.trained[0].conv1[0].weight.equal(timm.create_model(TINY).conv1[0].weight)
    scans = made.scan_folder("scans", patients=4, each=1)
    Path("pickled.pt").write_bytes(b"\x80\x04not safetensors")
    for settings, message in (
        ({"model": "timm:test_vit", "weights": path}, "does not fit test_vit"),
        ({"model": f"timm:{TINY}", "weights": "pickled.pt"}, "cannot be read as a safetensors"),
        ({"model": "cnn", "weights": path}, "--weights needs"),
        ({"model": "timm:hf-hub:someone/else"}, "has no network"),
        ({"model": "timm:resnet18.nonsense"}, "has no network"),
        ({"model": "cnn", "device": "abacus"}, "--device 'abacus'"),
    ):
        with pytest.raises(InputError, match=message):
            amsler.train(scans, out="run", **settings)
        assert not Path("run").exists()


def lesions(folder, scans):
    """Every scan has a bright disc, which means nothing, and half have a striped lesion. Returns where, by id."""
    random = np.random.default_rng(len(folder))
    rows, columns = np.mgrid[:224, :224]
    places = {}
    for number in range(scans):
        label = ("clear", "lesion")[number % 2]
        pixels = random.integers(30, 70, (224, 224), np.uint8)
        disc, lesion = random.permutation([(56, 56), (56, 168), (168, 56), (168, 168)])[:2] + random.integers(
            -20, 20, 2
        )
        pixels[np.hypot(rows - disc[0], columns - disc[1]) < 26] = 250
        if label == "lesion":
            places[f"{label}/{number}.png"] = lesion
            inside = np.maximum(abs(rows - lesion[0]), abs(columns - lesion[1])) < 20
            pixels[inside & (columns % 10 < 5)] = 170
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(Path(folder, label, f"{number}.png"), compress_level=0)
    return places


def lesions_found(maps, places):
    """How many maps peak within a map's cell of their lesion's edge."""
    peaks = np.column_stack(np.unravel_index(maps.reshape(len(maps), -1).argmax(1), maps.shape[1:]))
    return (abs(peaks - list(places.values())).max(1) < 20 + 32).sum()


def with_shuffled_weights(model, seed):
    """The same architecture and weights, each array's values in a random order."""
    random = np.random.default_rng(seed)
    settings, arrays = model.state()
    shuffled = {name: random.permutation(array.ravel()).reshape(array.shape) for name, array in arrays.items()}
    return type(model).restore(settings, shuffled)


@pytest.mark.parametrize("name", ["frozen", made.slow("timm:resnet18"), made.slow("timm:vit_tiny_patch16_224")])
def test_a_heat_map_finds_a_planted_lesion_and_depends_on_the_weights(name):
    lesions("train", 60)
    places = lesions("new", 20)
    model = find_model(name, "scans").fit(made.task(Path("train"), model=name, epochs=10)).model
    new = made.read(Path("new")).dataset
    ill = new[new.samples["id"].searchsorted("lesion") :]

    def found(model, label):
        return lesions_found(model.heat_maps(ill, np.full(10, label), Machine(jobs=2)), places)

    assert found(model, 1) >= 9
    if "vit" not in name:  # a transformer's maps show the place, but not for which class; see docs/explanations.md
        assert found(model, 0) <= 3  # a lesion is no evidence of a clear scan
    assert np.mean([found(with_shuffled_weights(model, seed), 1) for seed in range(3)]) <= 6


@pytest.mark.skipif(not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="there is no GPU")
@pytest.mark.parametrize("name", ["cnn-aug", "vgg16-mlp", "densenet201", "fusion"])
def test_a_model_trained_on_the_gpu_answers_the_same_on_the_cpu(name):
    scans = made.scan_folder("scans", patients=10)
    run = amsler.train(scans, model=name, epochs=2)
    gpu, cpu = (amsler.load(run.folder).predict(scans, device=one, cache=f"cache-{one}") for one in (None, "cpu"))
    np.testing.assert_allclose(gpu["p_NORMAL"], cpu["p_NORMAL"], atol=1e-3)
