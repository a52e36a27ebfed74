"""Where the samples went: what was left out and why, and each part."""

from amsler.report.answer import split_title
from amsler.results.schema import Results, SplitResult

REASONS = {
    "unreadable": "unreadable or without a label",
    "unknown-class": "of classes that the model lacks",
    "left-out": "overlapping another part",
    "not-trained-on": "not needed for training",
}


def left_out(results: Results) -> dict[str, int]:
    numbers = {
        reason: sum(len(group) for one in results.findings if one.code == code for group in one.items)
        for code, reason in REASONS.items()
    }
    return {reason: number for reason, number in numbers.items() if number}


def parts(results: Results) -> dict[str, SplitResult]:
    """By title. No sample is in two."""
    splits = dict(results.models[results.selected or ""].splits)
    titles = {name: split_title(name) for name in splits}
    if results.run.is_retest:
        splits = {name: split for name, split in splits.items() if name.startswith("external")}
    elif "test" in splits and splits["test"].folds:
        titles["test"] = f"Cross-validation in {len(splits['test'].folds)} folds"
        splits = {name: split for name, split in splits.items() if name not in ("train", "val")}
    elif {"train", "val"} <= set(splits) and sum(one.distinct for one in splits.values()) > results.samples - sum(
        left_out(results).values()
    ):
        titles["train"] = "Training, with inner folds for validation"
        del splits["val"]
    return {titles[name]: split for name, split in splits.items()}
