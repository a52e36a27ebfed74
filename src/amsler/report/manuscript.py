"""What really ran, in sentences: the methods paragraph and the model card."""

from dataclasses import dataclass

from amsler.errors import listing
from amsler.findings import count
from amsler.report import accounting, answer
from amsler.results.predictions import BEST_PER_FOLD
from amsler.results.schema import ModelResult, Results

NOT_A_DEVICE = "For research only. It is not a medical device, and no verdict makes it fit for clinical use."


@dataclass(frozen=True)
class Account:
    """Each property is a few sentences, or '' where the run does not know."""

    results: Results

    @property
    def model(self) -> ModelResult:
        return self.results.models[self.results.selected or ""]

    def methods(self) -> str:
        training: tuple[str, ...] = (self.protocol, self.missing, self.fitting, self.selection)
        if self.results.run.is_retest:
            training = ("The model, its calibration and any threshold were used as they had been stored.",)
        elif not self.results.run.documented:
            training = ("[Author: describe how the model was trained, tuned and calibrated.]",)
        return _join(self.aim, self.flow, self.checks, *training, self.metrics, self.intervals, self.software)

    def card(self) -> dict[str, str]:
        run = self.results.run
        card = {
            "Model": f"{self.results.selected}" + (f": {self.model.fitted[-1].choice}." if self.model.fitted else "."),
            "Intended use": f"To sort {self._subject} into {self._classes}, for patients and devices like those "
            f"that it was tested on. {NOT_A_DEVICE}",
            "Inputs": self.inputs,
            "Output": self.output,
            "Data": _join("All data were synthetic." * self.results.synthetic, self.flow),
            "Training": _join(self.protocol, self.fitting),
            "Scores": self.scores,
            "Verdict": f"{self.model.verdict}. {answer.VERDICTS[self.model.verdict]}",
            "Limits": " ".join(limits(self.results, self.model)),
            "Training rows in the model file": self.stored_rows,
            "Software": self.software,
            "Hashes of the data": "; ".join(f"{name} {digest}" for name, digest in run.data_hashes.items()),
        }
        return {title: text or "Not known to this run." for title, text in card.items()}

    @property
    def aim(self) -> str:
        verb = "developed and evaluated" if self.results.run.command == "train" else "evaluated"
        synthetic = "All data were synthetic." * self.results.synthetic
        return _join(f"We {verb} a model that classifies {self._subject} as {self._classes}.", synthetic)

    @property
    def flow(self) -> str:
        noun, lost = self.results.run.noun, accounting.left_out(self.results)
        reasons = ", ".join(f"{number:,} {why}" for why, number in lost.items())
        outcome = f"we left out {sum(lost.values()):,} ({reasons})" if lost else "none was left out"
        parts = accounting.parts(self.results).items()
        skipped = sum(len(one.items) for one in self.results.findings if one.code == "skipped-rows")
        return _join(
            f"Of {count(self.results.samples, noun)} read, {outcome}.",
            f"We also skipped {count(skipped, 'row')} that held no case, such as a title or summary."
            if skipped
            else "",
            *(one.message for one in self.results.findings if one.code == "repeats"),
            *(f"{title}: {answer.on_whom(split, noun, by_class=True)}." for title, split in parts),
            *(f"The external class {name} stood for {' or '.join(own)}." for name, own in self.results.merges.items()),
        )

    @property
    def checks(self) -> str:
        run = self.results.run
        sought = "copies and patients shared between parts" if run.documented else "patients shared between parts"
        sought += ", and for leaks of the label and shortcuts to it" * (run.command == "train")
        unnamed = any(one.code == "no-patient-ids" for one in self.results.findings)
        return _join(f"The data were checked for {sought}.", "Samples without an id counted as patients." * unnamed)

    @property
    def protocol(self) -> str:
        return _join(*self.results.run.protocol)

    @property
    def missing(self) -> str:
        share = self.results.run.empty_share
        if not share:
            return "" if share is None else "No feature had an empty cell."
        return (
            f"Of the cells, {share:.2%} were empty; a number took the fitted rows' mean, and a category no indicator."
        )

    @property
    def fitting(self) -> str:
        if not (self.model.fitted and (stored := self.model.fitted[-1]).method):
            return ""
        return f"{stored.method} The final model was {stored.choice}."

    @property
    def selection(self) -> str:
        rivals = [name for name, one in self.results.models.items() if not one.member_of]
        if len(rivals) == 1:
            return ""
        if self.results.selected == BEST_PER_FOLD:
            return self.results.selection
        return f"Of the models {listing(rivals, 20)}, we report {self.results.selected!r}. {self.results.selection}"

    @property
    def metrics(self) -> str:
        two = "sensitivity, specificity, " * bool(self.results.positive)
        return (
            f"We report accuracy, balanced accuracy, the area under the ROC curve (AUC), {two}the Brier score, the "
            "expected calibration error, and calibration and decision curves."
        )

    @property
    def intervals(self) -> str:
        paired = (
            "Models were compared by paired DeLong and McNemar tests, clustered by patient, with Holm's correction."
        )
        return _join(
            "All intervals are 95% intervals, based on 1,000 bootstrap resamples of patients.",
            paired * bool(self.results.comparisons),
        )

    @property
    def software(self) -> str:
        versions = ", ".join(f"{library} {version}" for library, version in self.results.run.versions.items())
        return f"The software was {versions}, with seed {self.results.run.seed}."

    @property
    def inputs(self) -> str:
        if self.results.run.noun == "scan":
            return "One OCT B-scan at a time."
        features = self.results.run.features
        return f"A row of a table. It was offered {count(len(features), 'column')}: {listing(features, 30)}." * bool(
            features
        )

    @property
    def output(self) -> str:
        if not self.model.fitted:
            return ""
        threshold = self.model.fitted[-1].threshold
        call = (
            "the likeliest is called"
            if threshold is None
            else f"{self.results.positive} is called from {threshold:.3f}"
        )
        return _join(f"A calibrated probability for each class; {call}.", *answer.thresholds(self.results, self.model))

    @property
    def scores(self) -> str:
        return _join(
            *(
                f"{answer.split_title(name)}: "
                + "; ".join(f"{answer.METRIC_NAMES[m]} {split.metrics[m]}" for m in answer.headline_metrics(split))
                + "."
                for name, split in answer.shown_splits(self.model.splits).items()
            )
        )

    @property
    def stored_rows(self) -> str:
        if not self.model.fitted or self.model.fitted[-1].holds_rows is None:
            return ""
        holders = [name for name, one in self.results.models.items() if one.fitted and one.fitted[-1].holds_rows]
        if self.results.selected in holders:
            return "Yes, as support vectors or neighbours. Treat the file as patient data."
        others = f"The files of {listing(holders)} do, so treat those as patient data." * bool(holders)
        return _join("No. It holds fitted weights and summaries, which may still hint at who was studied.", others)

    @property
    def _subject(self) -> str:
        return {"scan": "OCT B-scans", "row": "rows of measurements"}.get(self.results.run.noun, "samples")

    @property
    def _classes(self) -> str:
        *first, last = self.results.classes
        return f"{', '.join(first)} or {last}"


def limits(results: Results, model: ModelResult) -> list[str]:
    """What was found against it, and what holds for any model."""
    found = [one.message for one in results.findings + model.findings if one.severity != "info"]
    return [
        *found,
        "It can only name its own classes, and gives one of them for any other disease too.",
        "Its probabilities hold for the mix of classes that it was calibrated on.",
    ]


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
