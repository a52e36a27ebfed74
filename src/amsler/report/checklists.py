"""Reporting checklists, filled in from the run as far as they can be.

They are TRIPOD+AI (Collins and others, BMJ 2024) and CLAIM (Tejani and others, Radiology: AI 2024), in our own words.
"""

from amsler.report.manuscript import Account, limits
from amsler.report.tables import Row, Table
from amsler.results.schema import ModelResult, Results

FILLED = "From the run"
TO_WRITE = "Author to write"

# Each line is: item number | what to say | the key in `_evidence` of the text that answers it, if any.
# A '+' before the key means that the text only helps, and the author must still write the item.
TRIPOD_AI = """
1   | A title with the kind of study, the population and the outcome | +aim
2   | The abstract, by its own checklist | +scores
3a  | The clinical setting, why a model is needed, and earlier models |
3b  | Whom it is for, who would use it, and at which step of care |
3c  | Known inequalities in health between social groups |
4   | What the study set out to do | +aim
5a  | Where each set of data came from, and whom it stands for |
5b  | When the data were gathered |
6a  | The kind of care, and how many centres, where |
6b  | Who could take part |
6c  | Treatments, and how they were allowed for |
7   | Preparation and quality checks, and whether alike for all groups | +checks
8a  | What the outcome is, and how and when it was established | +aim
8b  | Who judged the outcome |
8c  | Whether they were masked |
9a  | How the candidate predictors were picked | +inputs
9b  | What each predictor is, and how and when it was measured | +inputs
9c  | Who judged any subjective predictor |
10  | Why the study has this size, and whether that is enough | +size
11  | What was done about gaps in the data | missing
12a | Which data served which purpose | protocol
12b | How predictors were scaled or transformed | fitting
12c | The kind of model and why, its tuning and its internal validation | +fitting
12d | How differences between centres were dealt with | +sites
12e | The measures and plots of performance | metrics
12f | Any updating of the model after its evaluation | updating
12g | How the evaluated predictions were produced | predictions
13  | Any remedy for unequal classes, and recalibration after it | imbalance
14  | What was done for fairness | +subgroups
15  | What the model puts out, and how any threshold was set | output
16  | How the evaluation data differ from the development data | +shift
17  | Ethical approval and consent |
18a | Funders and their role |
18b | Competing interests |
18c | Where the protocol is |
18d | Registration |
18e | Whether and how the data can be had |
18f | Whether and how the code can be had | +software
19  | The part that patients and the public played |
20a | The flow of participants | flow
20b | Who they were, by source | +cohort
20c | The evaluation data set beside the development data | +shift
21  | Participants and outcomes in each analysis | flow
22  | The whole model, and the terms on which others may use it | +files
23a | Performance with intervals, also in subgroups | scores
23b | Performance from centre to centre | sites
24  | Results of any updating | updating
25  | What the results mean, fairness included |
26  | Limitations | +limits
27a | What to do with poor or missing inputs in use | +unfamiliar
27b | What users must do and know |
27c | What research should follow |
"""
CLAIM = """
1  | Say that this is a study of AI, and of which kind | +aim
2  | A summary of the design, methods, results and conclusions | +scores
3  | The background, and the role that the model would have |
4  | Aims and hypotheses |
5  | Whether the data were gathered for the study or beforehand |
6  | The kind of study | +aim
7  | Where the data came from |
8  | Who was let in, and who was not | +flow
9  | How the data were prepared | fitting
10 | Any choice of slices, regions or subsets |
11 | How identities were removed |
12 | What was done about gaps in the data | missing
13 | Devices and scan protocols |
14 | How the true diagnosis was established |
15 | Why that standard |
16 | Who labelled the data |
17 | How the test data were labelled |
18 | Agreement within and between those who labelled |
19 | How the data were divided | protocol
20 | The unit that no two parts share | protocol
21 | The test size that was aimed for | +size
22 | The model in detail | fitting
23 | Software and versions | training_software
24 | The weights that training started from | fitting
25 | How it was trained | fitting
26 | How the final model was picked | choice
27 | Any ensemble | choice
28 | The measures of performance | metrics
29 | How uncertainty and significance were judged | intervals
30 | Tests of robustness | robustness
31 | How the model was explained | explanation
32 | Testing on data from the same source | internal
33 | Testing on data from elsewhere | external
34 | Trial registration |
35 | How many were included and excluded | flow
36 | Who the patients of each part were | +cohort
37 | Performance with its uncertainty | scores
38 | Diagnostic accuracy with its precision | scores
39 | What went wrong in the wrong calls | +errors
40 | Limitations | +limits
41 | What follows for practice |
42 | Where the protocol and further detail are |
43 | Whether code, model and data can be had | +files
44 | Funders and their role |
"""


def checklists(results: Results) -> list[Table]:
    evidence = _evidence(results)
    return [
        Table("tripod-ai", "TRIPOD+AI", _rows(TRIPOD_AI, evidence)),
        Table("claim-2024", "CLAIM 2024", _rows(CLAIM, evidence)),
    ]


def _rows(checklist: str, evidence: dict[str, str]) -> list[Row]:
    rows: list[Row] = []
    for line in checklist.strip().splitlines():
        number, topic, key = (cell.strip() for cell in line.split("|"))
        text = evidence[key.removeprefix("+")] if key else ""
        status = FILLED if text and not key.startswith("+") else TO_WRITE
        rows.append({"Item": number, "What to say": topic, "Status": status, "Evidence": text})
    return rows


def _evidence(results: Results) -> dict[str, str]:
    """What the run can say for each key in the checklists, or '' where it knows nothing."""
    account = Account(results)
    return _data_evidence(account) | _model_evidence(account) | _evaluation_evidence(account)


def _data_evidence(account: Account) -> dict[str, str]:
    results = account.results
    missing = account.missing
    if not missing and results.run.noun == "scan":
        missing = "Unreadable scans were left out and counted."
    return {
        "aim": account.aim,
        "flow": account.flow,
        "checks": account.checks,
        "protocol": account.protocol,
        "inputs": account.inputs,
        "missing": missing,
        "size": _finding_messages(results, "small-sample"),
        "shift": _finding_messages(results, "shift"),
        "cohort": "See 'Who was studied' in the full report." if results.cohort else "",
    }


def _model_evidence(account: Account) -> dict[str, str]:
    run = account.results.run
    fits = account.model.fitted
    evidence = {
        "fitting": account.fitting,
        "software": account.software,
        "choice": f"The final model was {fits[-1].choice}. {account.selection}" if fits else "",
        "files": "The run folder holds the model, its settings and its model card." if run.command == "train" else "",
        "imbalance": "",
        "output": "",
    }
    if account.fitting:
        weighted = "weighted" if fits[-1].weighted else "not weighted"
        evidence["imbalance"] = (
            f"Classes were {weighted} in training, and probabilities were then calibrated on validation rows."
        )
    if account.output:
        threshold_notes = [note for note in run.protocol if "threshold" in note]
        evidence["output"] = " ".join([account.output, *threshold_notes])

    # These are known only of a model that Amsler trained.
    training = {
        "updating": "None: the model, its calibration and any threshold were fixed before testing.",
        "predictions": "By the fitted models; `amsler predict` applies the stored one.",
        "unfamiliar": "`amsler predict` flags samples that are unlike the development data.",
        "training_software": account.software,
    }
    if not run.documented:
        training = dict.fromkeys(training, "")
    return evidence | training


def _evaluation_evidence(account: Account) -> dict[str, str]:
    model = account.model
    subgroup_columns = list(dict.fromkeys(column for split in model.splits.values() for column in split.subgroups))
    return {
        "metrics": account.metrics,
        "intervals": account.intervals,
        "scores": account.scores,
        "sites": "Scores are given for each site, under 'By site and subgroup'." if "site" in subgroup_columns else "",
        "subgroups": f"Scores are given by {', '.join(subgroup_columns)}." if subgroup_columns else "",
        "robustness": "; ".join(f"{result.name}: accuracy {result.accuracy}" for result in model.robustness),
        "explanation": "SHAP values of held-out rows." if model.importance else "",
        "internal": _aucs(model, ("test", "holdout")),
        "external": _aucs(model, ("external",)),
        "errors": "See the confusion matrices.",
        "limits": " ".join(limits(account.results, model)),
    }


def _finding_messages(results: Results, code: str) -> str:
    return " ".join(finding.message for finding in results.findings if finding.code == code)


def _aucs(model: ModelResult, split_kinds: tuple[str, ...]) -> str:
    splits = {name: split for name, split in model.splits.items() if name.startswith(split_kinds)}
    return "; ".join(f"{name} AUC {split.metrics['auc']}" for name, split in splits.items())
