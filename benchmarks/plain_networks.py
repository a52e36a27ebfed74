"""The papers' networks as one would write them in plain PyTorch, for benchmarks/networks.py to be timed against."""

import time
from pathlib import Path

import timm
import torch
from torch import nn
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def loader(folder: Path, batch: int, *augmentation: nn.Module) -> torch.utils.data.DataLoader:
    normalise = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    steps = v2.Compose([v2.Resize((224, 224)), *augmentation, v2.ToImage(), v2.ToDtype(torch.float32, True), normalise])
    workers = 4 * (DEVICE == "cuda")
    return torch.utils.data.DataLoader(ImageFolder(folder, steps), batch, bool(augmentation), num_workers=workers)


def vgg16_features(folder: Path) -> tuple[torch.Tensor, float]:
    """The features, and the seconds that they took."""
    layers = timm.create_model("vgg16.tv_in1k", pretrained=True).features.eval().to(DEVICE)
    start = time.perf_counter()
    with torch.no_grad():
        features = torch.cat([layers(pictures.to(DEVICE)).flatten(1).cpu() for pictures, _ in loader(folder, 32)])
    return features, time.perf_counter() - start


def densenet_seconds(folder: Path, epochs: int) -> float:
    """Of training alone: nothing is validated or saved."""
    scans = loader(folder, 128, v2.RandomHorizontalFlip(), v2.RandomRotation(15), v2.ColorJitter(0.1, 0.1))
    body = timm.create_model("densenet201.tv_in1k", pretrained=True, num_classes=0)
    body.features[:-2].requires_grad_(False)
    head = (
        nn.Linear(1920, 512),
        nn.BatchNorm1d(512),
        nn.ReLU(),
        nn.Dropout(0.3),
        nn.Linear(512, len(scans.dataset.classes)),
    )
    network = nn.Sequential(body, *head).to(DEVICE)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4, weight_decay=1e-4)
    scaler, start = torch.amp.GradScaler(enabled=DEVICE == "cuda"), time.perf_counter()
    for pictures, labels in (batch for _ in range(epochs) for batch in scans):
        with torch.autocast(DEVICE, enabled=DEVICE == "cuda"):
            losses = nn.functional.cross_entropy(network(pictures.to(DEVICE)), labels.to(DEVICE), reduction="none")
        scaler.scale((losses * (1 - (-losses).exp()) ** 2).mean()).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
    losses.sum().item()
    return time.perf_counter() - start
