"""The networks as one would write them in plain PyTorch, for Amsler to be timed against."""

import json
import time
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from timing import seconds
from torch import nn
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _loader(folder: str, batch: int, *augmentation: nn.Module) -> torch.utils.data.DataLoader:
    normalise = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    steps = v2.Compose([v2.Resize((224, 224)), *augmentation, v2.ToImage(), v2.ToDtype(torch.float32, True), normalise])
    workers = 4 * (DEVICE == "cuda")
    return torch.utils.data.DataLoader(ImageFolder(folder, steps), batch, bool(augmentation), num_workers=workers)


def _vgg16() -> nn.Module:
    return timm.create_model("vgg16.tv_in1k", pretrained=True).features.eval().to(DEVICE)


@torch.no_grad()
def _features(layers: nn.Module, scans: torch.utils.data.DataLoader) -> torch.Tensor:
    return torch.cat([layers(pictures.to(DEVICE)).flatten(1) for pictures, _ in scans])


def vgg16_features(folder: str) -> float:
    layers = _vgg16()
    return seconds(lambda: _features(layers, _loader(folder, 32)).cpu())


def vgg16_as_onnx(out: str) -> None:
    torch.onnx.export(_vgg16().cpu(), (torch.zeros(2, 3, 224, 224),), out, dynamic_shapes=[{0: "scans"}], verbose=False)


def vgg16_mlp(folder: str) -> None:
    """Trains on 70% of the scans, and scores the rest."""
    features = _features(_vgg16(), scans := _loader(folder, 32))
    labels, train = torch.tensor(scans.dataset.targets, device=DEVICE), torch.rand(len(features)) < 0.7
    layers = nn.Linear(25088, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, len(scans.dataset.classes))
    optimiser = torch.optim.Adam((head := nn.Sequential(*layers).to(DEVICE)).parameters())
    for _ in range(10):
        optimiser.zero_grad()
        nn.functional.cross_entropy(head(features[train]), labels[train]).backward()
        optimiser.step()
    print((head.eval()(features[~train]).argmax(1) == labels[~train]).float().mean())


def densenet(folder: str, epochs: str) -> float:
    """Of training alone: nothing is validated or saved."""
    scans = _loader(folder, 128, v2.RandomHorizontalFlip(), v2.RandomRotation(15), v2.ColorJitter(0.1, 0.1))
    body = timm.create_model("densenet201.tv_in1k", pretrained=True, num_classes=0)
    body.features[:-2].requires_grad_(False)
    head = nn.Linear(1920, 512), nn.BatchNorm1d(512), nn.ReLU(), nn.Dropout(0.3)
    network = nn.Sequential(body, *head, nn.Linear(512, len(scans.dataset.classes))).to(DEVICE)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4, weight_decay=1e-4)
    scaler, start = torch.amp.GradScaler(enabled=DEVICE == "cuda"), time.perf_counter()
    for pictures, labels in (batch for _ in range(int(epochs)) for batch in scans):
        with torch.autocast(DEVICE, enabled=DEVICE == "cuda"):
            losses = nn.functional.cross_entropy(network(pictures.to(DEVICE)), labels.to(DEVICE), reduction="none")
        scaler.scale((losses * (1 - (-losses).exp()) ** 2).mean()).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
    losses.sum().item()
    return time.perf_counter() - start


@torch.no_grad()
def predict(model: str, folder: str, out: str) -> None:
    """The default model's probabilities, with the same preparation and both views, as JSON by id."""
    from amsler.data.imaging.retina import flatten

    weights, stored = load_file(f"{model}/weights.safetensors"), json.loads(Path(model, "model.json").read_text())
    body = timm.create_model("resnet18", in_chans=1, num_classes=0, global_pool="")
    network = nn.Sequential(body, nn.Identity(), nn.LayerNorm(1024), nn.Identity(), nn.Linear(1024, 4))
    network.load_state_dict({name[8:]: one for name, one in weights.items() if name.startswith("member0.")})
    network, paths, answers = network.eval().to(DEVICE), sorted(Path(folder).glob("*/*")), []
    for start in range(0, len(paths), 32):
        greys = [torch.from_numpy(flatten(Image.open(path).convert("L"))[0]) for path in paths[start : start + 32]]
        pictures = ((torch.stack(greys)[:, None] / 255 - weights["backbone.mean"]) / weights["backbone.std"]).to(DEVICE)
        maps = (body(view) for view in (pictures, pictures.flip(3)))
        raw = sum(network[2:](torch.cat([one.mean((2, 3)), one.amax((2, 3))], 1)).softmax(1) for one in maps) / 2
        answers += (stored["calibration"]["scale"] * raw.log()).softmax(1).tolist()
    Path(out).write_text(json.dumps({f"{p.parent.name}/{p.name}": one for p, one in zip(paths, answers, strict=True)}))
