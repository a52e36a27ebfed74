"""The methods paragraph and the model card, written from the record of what was run."""

from dataclasses import dataclass

from amsler.errors import listing
from amsler.findings import count
from amsler.report import accounting, answer
from amsler.results.predictions import BEST_PER_FOLD
from amsler.results.schema import FitSummary, ModelResult, Results

NOT_A_DEVICE = "For research only. It is not a medical device, and no verdict makes it fit for clinical use."
MAX_MODELS_LISTED = 20
MAX_FEATURES_LISTED = 30


@dataclass(frozen=True)
class Account:
    """A run described in prose. Each text property is a few sentences on one topic, or '' if that is not known."""

    results: Results

    @property
    def model(self) -> ModelResult:
        return answer.selected_model(self.results)

    def methods(self) -> str:
        """The methods paragraph for a manuscript."""
        if self.results.run.is_retest:
            training = "The model, its calibration and any threshold were used as they had been stored."
        elif self.results.run.documented:
            training = _join(self.protocol, self.missing, self.fitting, self.selection)
        else:
            training = "[Author: describe how the model was trained, tuned and calibrated.]"
        return _join(self.aim, self.flow, self.checks, training, self.metrics, self.intervals, self.software)

    def card(self) -> dict[str, str]:
        """The model card, as the text under each heading."""
        model_name = f"{self.results.selected}"
        if self._stored_fit:
            model_name += f": {self._stored_fit.choice}"
        intended_use = (
            f"To sort {self._subject} into {self._classes}, for patients and devices like those that it was tested on."
        )
        data_hashes = self.results.run.data_hashes
        card = {
            "Model": f"{model_name}.",
            "Intended use": _join(intended_use, NOT_A_DEVICE),
            "Inputs": self.inputs,
            "Output": self.output,
            "Data": _join(self._synthetic_note, self.flow),
            "Training": _join(self.protocol, self.fitting),
            "Scores": self.scores,
            "Verdict": f"{self.model.verdict}. {answer.VERDICTS[self.model.verdict]}",
            "Limits": " ".join(limits(self.results, self.model)),
            "Training rows in the model file": self.stored_rows,
            "Software": self.software,
            "Hashes of the data": "; ".join(f"{name} {digest}" for name, digest in data_hashes.items()),
        }
        return {title: text or "Not known to this run." for title, text in card.items()}

    @property
    def aim(self) -> str:
        verb = "developed and evaluated" if self.results.run.command == "train" else "evaluated"
        return _join(f"We {verb} a model that classifies {self._subject} as {self._classes}.", self._synthetic_note)

    @property
    def flow(self) -> str:
        """How many samples were read, left out, and put in each split."""
        results = self.results
        noun = results.run.noun
        sentences = [f"Of {count(results.samples, noun)} read, {self._exclusions}."]

        n_skipped = sum(len(finding.items) for finding in results.findings if finding.code == "skipped-rows")
        if n_skipped:
            skipped = count(n_skipped, "row")
            sentences.append(f"We also skipped {skipped} that held no case, such as a title or summary.")
        sentences += [finding.message for finding in results.findings if finding.code == "repeats"]

        for title, split in accounting.parts(results).items():
            sentences.append(f"{title}: {answer.describe_samples(split, noun, by_class=True)}.")
        for external_class, trained_classes in results.merges.items():
            sentences.append(f"The external class {external_class} stood for {' or '.join(trained_classes)}.")
        return _join(*sentences)

    @property
    def checks(self) -> str:
        """What the data were checked for."""
        run = self.results.run
        faults = "copies and patients shared between parts" if run.documented else "patients shared between parts"
        if run.command == "train":
            faults += ", and for leaks of the label and shortcuts to it"
        text = f"The data were checked for {faults}."
        if any(finding.code == "no-patient-ids" for finding in self.results.findings):
            text += " Samples without an id counted as patients."
        return text

    @property
    def protocol(self) -> str:
        return _join(*self.results.run.protocol)

    @property
    def missing(self) -> str:
        """How many values were missing, and how they were imputed."""
        share = self.results.run.empty_share
        if share is None:
            return ""
        if share == 0:
            return "No feature had an empty cell."
        return (
            f"Of the cells, {share:.2%} were empty; a number took the fitted rows' mean, and a category no indicator."
        )

    @property
    def fitting(self) -> str:
        fit = self._stored_fit
        if fit is None or not fit.method:
            return ""
        return f"{fit.method} The final model was {fit.choice}."

    @property
    def selection(self) -> str:
        """How the reported model was chosen, if there was a choice."""
        results = self.results
        candidates = [name for name, model in results.models.items() if not model.member_of]
        if len(candidates) == 1:
            return ""
        if results.selected == BEST_PER_FOLD:
            return results.selection
        listed = listing(candidates, MAX_MODELS_LISTED)
        return f"Of the models {listed}, we report {results.selected!r}. {results.selection}"

    @property
    def metrics(self) -> str:
        two_class_metrics = "sensitivity, specificity, " if self.results.positive else ""
        return (
            f"We report accuracy, balanced accuracy, the area under the ROC curve (AUC), {two_class_metrics}"
            "the Brier score, the expected calibration error, and calibration and decision curves."
        )

    @property
    def intervals(self) -> str:
        text = "All intervals are 95% intervals, based on 1,000 bootstrap resamples of patients."
        if self.results.comparisons:
            text += (
                " Models were compared by paired DeLong and McNemar tests, clustered by patient, "
                "with Holm's correction."
            )
        return text

    @property
    def software(self) -> str:
        versions = ", ".join(f"{library} {version}" for library, version in self.results.run.versions.items())
        return f"The software was {versions}, with seed {self.results.run.seed}."

    @property
    def inputs(self) -> str:
        if self.results.run.noun == "scan":
            return "One OCT B-scan at a time."
        features = self.results.run.features
        if not features:
            return ""
        listed = listing(features, MAX_FEATURES_LISTED)
        return f"A row of a table. It was offered {count(len(features), 'column')}: {listed}."

    @property
    def output(self) -> str:
        """What the model returns, and how its probabilities become a predicted class."""
        fit = self._stored_fit
        if fit is None:
            return ""
        if fit.threshold is None:
            rule = "the likeliest is called"
        else:
            rule = f"{self.results.positive} is called from {fit.threshold:.3f}"
        return _join(f"A calibrated probability for each class; {rule}.", *answer.thresholds(self.results, self.model))

    @property
    def scores(self) -> str:
        """The headline metrics, in a sentence for each split."""
        sentences = []
        for name, split in answer.detailed_splits(self.model.splits).items():
            metrics = answer.headline_metrics(split)
            scores = "; ".join(f"{answer.METRIC_NAMES[metric]} {split.metrics[metric]}" for metric in metrics)
            sentences.append(f"{answer.split_title(name)}: {scores}.")
        return _join(*sentences)

    @property
    def stored_rows(self) -> str:
        """Whether training rows, and so patient data, can be read from the stored models' files."""
        fit = self._stored_fit
        if fit is None or fit.holds_rows is None:
            return ""
        if fit.holds_rows:
            return "Yes, as support vectors or neighbours. Treat the file as patient data."
        text = "No. It holds fitted weights and summaries, which may still hint at who was studied."
        others = [name for name, model in self.results.models.items() if model.fitted and model.fitted[-1].holds_rows]
        if others:
            text += f" The files of {listing(others)} do, so treat those as patient data."
        return text

    @property
    def _stored_fit(self) -> FitSummary | None:
        """The stored model is fitted last, after the folds. Imported predictions come with no fits."""
        return self.model.fitted[-1] if self.model.fitted else None

    @property
    def _exclusions(self) -> str:
        excluded = accounting.left_out(self.results)
        if not excluded:
            return "none was left out"
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in excluded.items())
        return f"we left out {sum(excluded.values()):,} ({reasons})"

    @property
    def _synthetic_note(self) -> str:
        return "All data were synthetic." if self.results.synthetic else ""

    @property
    def _subject(self) -> str:
        return {"scan": "OCT B-scans", "row": "rows of measurements"}.get(self.results.run.noun, "samples")

    @property
    def _classes(self) -> str:
        *first, last = self.results.classes
        return f"{', '.join(first)} or {last}"


def limits(results: Results, model: ModelResult) -> list[str]:
    """The model's limitations: each caution or failure that the checks found, then those of any classifier."""
    findings = results.findings + model.findings
    problems = [finding.message for finding in findings if finding.severity != "info"]
    return [
        *problems,
        "It can only name its own classes, and gives one of them for any other disease too.",
        "Its probabilities hold for the mix of classes that it was calibrated on.",
    ]


def _join(*sentences: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(sentence for sentence in sentences if sentence)
