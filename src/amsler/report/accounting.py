"""Where the samples went: how many were left out and why, and how the rest were split."""

from amsler.report.answer import selected_model, split_title
from amsler.results.schema import Results, SplitResult

# Why samples were left out, by the code of the finding that lists them
REASONS = {
    "unreadable": "unreadable or without a label",
    "unknown-class": "of classes that the model lacks",
    "left-out": "overlapping another part",
    "not-trained-on": "not needed for training",
}


def left_out(results: Results) -> dict[str, int]:
    """The number of samples left out for each reason that applies."""
    numbers = {}
    for code, reason in REASONS.items():
        findings = [finding for finding in results.findings if finding.code == code]
        n_samples = sum(len(group) for finding in findings for group in finding.items)
        if n_samples:
            numbers[reason] = n_samples
    return numbers


def parts(results: Results) -> dict[str, SplitResult]:
    """The selected model's splits by title, leaving out any that would count a sample twice."""
    splits = dict(selected_model(results).splits)
    titles = {name: split_title(name) for name in splits}
    if results.run.is_retest:
        # The other splits are those of the earlier run.
        splits = {name: split for name, split in splits.items() if name.startswith("external")}
    elif "test" in splits and splits["test"].folds:
        titles["test"] = f"Cross-validation in {len(splits['test'].folds)} folds"
        splits = {name: split for name, split in splits.items() if name not in ("train", "val")}
    elif _has_inner_folds(results, splits):
        titles["train"] = "Training, with inner folds for validation"
        del splits["val"]
    return {titles[name]: split for name, split in splits.items()}


def _has_inner_folds(results: Results, splits: dict[str, SplitResult]) -> bool:
    """Whether the validation samples are training samples too, so that the splits add up to more than was used."""
    if "train" not in splits or "val" not in splits:
        return False
    n_used = results.samples - sum(left_out(results).values())
    return sum(split.distinct for split in splits.values()) > n_used
