import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import made
import pandas as pd
from PIL import Image
from pytest import approx

import amsler


def test_users_text_stays_text_and_nothing_is_fetched():
    classes = ("<script>x</script>", "=SUM(A1)", "_$a^$ 青光眼")
    table = made.eyes(classes=classes).rename(columns={"sex": "<b>../sex"})
    run = amsler.train(table, model="lr", describe="<b>../sex", out="run")
    page = run.report.read_text()
    assert "<script" not in page and "<b>../" not in page and "&lt;script&gt;x" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == len(list(Path("run/figures").glob("*.svg"))) == len(list(Path("run/figures").glob("*.png")))
    drawn = "".join("".join(ElementTree.fromstring(base64.b64decode(one.split(",")[1])).itertext()) for one in sources)
    assert all(name[:10] in drawn for name in classes)
    for path in Path("run").rglob("*.csv"):
        assert not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE), path
    assert set(run.predictions["label"]) == set(classes)
    assert round(Image.open("run/figures/lr-test-roc.png").info["dpi"][0]) == 300
    assert "<script" not in run._repr_html_()

    auc = run.results.models["lr"].splits["test"].metrics["auc"]
    saved = pd.read_csv("run/tables/lr-metrics.csv", index_col=0).loc["AUC"]
    assert saved[["Test", "Test low", "Test high"]].tolist() == approx([auc.value, auc.low, auc.high])
    assert page.index(f"{auc.low:.3f} to {auc.high:.3f}") < page.index("<img")
