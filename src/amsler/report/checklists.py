"""TRIPOD+AI (Collins and others, BMJ 2024) and CLAIM (Tejani and others, Radiology: AI 2024), in our own words."""

from amsler.report.manuscript import Account, limits
from amsler.report.tables import Cell, Table
from amsler.results.schema import Results

FILLED, TO_WRITE = "From the run", "Author to write"

# Number | what to say | the evidence that answers it, or with '+' that only helps the author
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

    def rows(items: str) -> list[dict[str, Cell]]:
        cells = ([cell.strip() for cell in line.split("|")] for line in items.strip().splitlines())
        return [
            {
                "Item": number,
                "What to say": topic,
                "Status": FILLED if evidence.get(source) else TO_WRITE,
                "Evidence": evidence[source.lstrip("+")] if source else "",
            }
            for number, topic, source in cells
        ]

    return [Table("tripod-ai", "TRIPOD+AI", rows(TRIPOD_AI)), Table("claim-2024", "CLAIM 2024", rows(CLAIM))]


def _evidence(results: Results) -> dict[str, str]:
    account, run = Account(results), results.run
    model, trained = account.model, run.documented
    subgroups = list(dict.fromkeys(column for split in model.splits.values() for column in split.subgroups))

    def found(code: str) -> str:
        return " ".join(one.message for one in results.findings if one.code == code)

    def scored(*kinds: str) -> str:
        splits = {name: one for name, one in model.splits.items() if name.startswith(kinds)}
        return "; ".join(f"{name} AUC {one.metrics['auc']}" for name, one in splits.items())

    own = ("aim", "flow", "checks", "protocol", "fitting", "metrics", "intervals", "software", "inputs", "scores")
    weighted = f"Classes were {'' if model.fitted and model.fitted[-1].weighted else 'not '}weighted in training"
    return {name: getattr(account, name) for name in own} | {
        "missing": account.missing or "Unreadable scans were left out and counted." * (run.noun == "scan"),
        "size": found("small-sample"),
        "sites": "Scores are given for each site, under 'By site and subgroup'." * ("site" in subgroups),
        "subgroups": f"Scores are given by {', '.join(subgroups)}." * bool(subgroups),
        "updating": "None: the model, its calibration and any threshold were fixed before testing." * trained,
        "predictions": "By the fitted models; `amsler predict` applies the stored one." * trained,
        "imbalance": f"{weighted}, and probabilities were then calibrated on validation rows." * bool(account.fitting),
        "output": account.output and " ".join([account.output, *(one for one in run.protocol if "threshold" in one)]),
        "shift": found("shift"),
        "cohort": "See 'Who was studied' in the full report." * bool(results.cohort),
        "files": "The run folder holds the model, its settings and its model card." * (run.command == "train"),
        "limits": " ".join(limits(results, model)),
        "unfamiliar": "`amsler predict` flags samples that are unlike the development data." * trained,
        "training_software": account.software * trained,
        "choice": f"The final model was {model.fitted[-1].choice}. {account.selection}" if model.fitted else "",
        "robustness": "; ".join(f"{one.name}: accuracy {one.accuracy}" for one in model.robustness),
        "explanation": "SHAP values of held-out rows." if model.importance else "",
        "internal": scored("test", "holdout"),
        "external": scored("external"),
        "errors": "See the confusion matrices.",
    }
