"""The prediction page and its API, on real servers on loopback."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import made
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from pytest import approx

import amsler

PHONE = {"width": 360, "height": 740}
SICK = "<b>sick</b>"


@pytest.fixture(scope="module")
def scans(tiny_run, tmp_path_factory):
    with made.serving(tiny_run.folder, tmp_path_factory.mktemp("server"), "--max-upload", "3") as client:
        yield client


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    return amsler.train(made.eyes(classes=("healthy", SICK)), folds=1, out=tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def table(table_run, tmp_path_factory):
    with made.serving(
        table_run.folder / "models/auto", tmp_path_factory.mktemp("server"), AMSLER_TOKEN="a b"
    ) as client:
        client.headers["Authorization"] = "Bearer a b"
        yield client


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


def encoded(*pictures):
    pictures[0].save(file := io.BytesIO(), "TIFF", save_all=True, append_images=pictures[1:])
    return file.getvalue()


def volume():
    return encoded(*(made.scan("FLUID" if 5 <= n <= 7 else "NORMAL", patient=4, number=n) for n in range(1, 13)))


def upload(client, *files):
    return client.post("/api/files", files=[("files", one) for one in files])


def test_twenty_clients_get_their_own_answers_and_nothing_is_kept(scans, tiny_run):
    folder = made.scans("new", [f"{label}{n}.png" for label in ("FLUID", "NORMAL") for n in range(10)])
    expected = tiny_run.predict(folder).set_index("id")["p_FLUID"]
    bad = [
        (("empty.png", b""), 400, "empty"),
        (("cut.png", (folder / "FLUID0.png").read_bytes()[:999]), 400, "cut short"),
        (("list.csv", f"path\n{folder.resolve()}/FLUID0.png\n".encode()), 400, "the upload holds no scans"),
        (("../../up.png", b"no picture"), 400, "up.png"),
        (("big.png", bytes(3_000_001)), 413, "3 MB"),
    ]

    def visit(number):
        name, (file, status, message) = expected.index[number], bad[number % len(bad)]
        with httpx2.Client(base_url=scans.base_url, timeout=120, trust_env=False) as client:
            refused, answered = upload(client, file), upload(client, ("scan.png", (folder / name).read_bytes()))
        assert refused.status_code == status and message in refused.json()["error"]
        assert str(scans.home) not in refused.text
        [case] = answered.json()["cases"]
        assert case["heat_map"].startswith("data:image/jpeg")
        return case["probabilities"]["FLUID"]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(visit, range(20))) == approx(expected.tolist(), abs=1e-4)
    assert not [path for path in scans.home.rglob("*") if path.is_file()]


def test_a_volume_and_files_of_one_name(scans):
    files = [("a.tif", encoded(made.scan(patient=n))) for n in (1, 2)] + [("eye.tif", volume()), ("notes.txt", b"x")]
    answers = upload(scans, *files).json()
    assert answers["eyes"] == [{"id": "eye.tif", "eye": "", "predicted": "FLUID", "slices": [5, 6, 7]}]
    mapped = {case["id"] for case in answers["cases"] if case["heat_map"]}
    assert mapped == {"a.tif", "(2)/a.tif", "eye.tif#5", "eye.tif#6", "eye.tif#7"}
    assert len(answers["cases"]) == 14 and "notes.txt" in answers["notes"][0]


def test_rows_typed_or_uploaded_are_answered_as_predict_does(table, table_run):
    rows = made.eyes(2, seed=3)
    expected = table_run.predict(rows, reasons=3)
    typed = table.post("/api/rows", json={"rows": rows.to_dict("records")})
    for answers in (typed, upload(table, ("eyes.csv", rows.to_csv(sep=";", decimal=",", index=False).encode()))):
        cases = answers.json()["cases"]
        assert [case["probabilities"][SICK] for case in cases] == approx(expected[f"p_{SICK}"].tolist())
        assert [case["reasons"] for case in cases] == expected.filter(regex="^reason_").to_numpy().tolist()
    about = table.get("/api/model").json()
    assert about["verdict"] == table_run.verdict and about["columns"]["sex"] == ["f", "m"]
    assert "/api/rows" in table.get("/api/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"rows": [{"rnfl": 80}]}', "lacks columns"),
        ('{"rows": [{"rnfl": "<5", "density": 1, "iop": 1, "age": 1, "sex": "F"}]}', "column 'rnfl'"),
        ('{"rows": [{"rnfl": [NaN]}]}', "rnfl"),
        ('{"rows": []}', "at least 1"),
        ('{"rows": [{}]}', "empty"),
        ("{", "JSON"),
    ],
)
def test_bad_rows_get_a_message(table, body, message):
    refused = table.post("/api/rows", content=body, headers={"Content-Type": "application/json"})
    assert refused.status_code == 400 and message in refused.json()["error"]


def test_foreign_hosts_other_sites_and_wrong_tokens_are_refused(table):
    for headers, status in (
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "localhost.example.org"}, 400),
        ({"Host": "example.org@localhost"}, 400),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Authorization": "Bearer a"}, 401),
    ):
        assert table.get("/api/model", headers=headers).status_code == status, headers
    assert table.post("/api/rows", content=iter([b"{}"])).status_code == 411


def test_any_address_but_loopback_gets_a_token(table_run, tmp_path):
    with made.serving(table_run.folder, tmp_path, "--host", "0.0.0.0") as client:
        assert len(client.token) >= 32 and client.get("/api/model").status_code == 401
        assert client.get("/api/model", headers={"Authorization": f"Bearer {client.token}"}).status_code == 200
        done = made.cli("serve", table_run.folder, "--port", client.base_url.port)
        assert done.exit_code == 2 and "Cannot listen" in done.stderr


@contextmanager
def opened(browser, client):
    page, problems = browser.new_page(viewport=PHONE), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda one: one.url.startswith((str(client.base_url), "data:")) or problems.append(one.url))
    page.goto(f"{client.base_url}/#{client.token}")
    expect(page.locator("#verdict")).to_contain_text("verdict: incomplete")
    yield page
    assert page.locator("html").evaluate("html => html.scrollWidth") <= PHONE["width"] and not problems
    page.close()


def test_the_page_takes_measurements_by_keyboard_on_a_phone(browser, table, table_run):
    row = {"rnfl": "71,5", "density": "41", "iop": "", "age": "60", "sex": "m"}
    with opened(browser, table) as page:
        page.keyboard.press("Tab")
        for value in row.values():
            page.keyboard.press("Tab")
            page.keyboard.type(value)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#results")).to_be_focused()
        risk = table_run.predict(pd.DataFrame([row]))[f"p_{SICK}"][0]
        for text in (f"Called {SICK}", f"{risk:.1%}", "rnfl = 71.5"):
            expect(page.locator("#results")).to_contain_text(text)
        page.get_by_label("rnfl").fill("high")
        expect(page.locator("#results")).to_be_hidden()
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("'high' is not a number")


def test_the_page_takes_scans_by_keyboard_and_by_dropping(browser, scans):
    Path("eye.tif").write_bytes(volume())
    with opened(browser, scans) as page:
        page.on("filechooser", lambda chooser: chooser.set_files("eye.tif"))
        page.keyboard.press("Tab")
        expect(page.locator("#files")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("#results")).to_contain_text("This eye is called FLUID", timeout=60_000)
        expect(page.locator("#results img")).to_have_count(3)
        drop = """(body, bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "upside down.tif"));
            body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }"""
        page.locator("body").evaluate(drop, list(encoded(made.scan().rotate(180))))
        expect(page.locator("#results")).to_contain_text("Do not rely on this answer", timeout=60_000)
