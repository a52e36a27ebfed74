"""A real Ray cluster on loopback: a head that gives no cores, and two nodes with one each."""

import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import made
import numpy as np
import psutil
import pytest

import amsler
from amsler import InputError

pytestmark = pytest.mark.usefixtures("no_figures")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def kill(process):
    for one in [*process.children(recursive=True), process] if process.is_running() else []:
        one.kill() if one.is_running() else None


@pytest.fixture(scope="module")
def cluster():
    """Its nodes have no pretrained weights and may fetch none."""
    if sys.platform != "linux":
        pytest.skip("Ray's clusters of several nodes need Linux")
    address, nodes = f"127.0.0.2:{free_port()}", []  # Ray would swap 127.0.0.1 for an outward address
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_health_check_period_ms", "500")
        head = ["--head", "--port", address.split(":")[1], "--include-dashboard=false", "--num-cpus=0"]
        try:
            for options in (head, *[["--address", address, "--num-cpus=1"]] * 2):
                start = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats", *options]
                start += [
                    f"--node-ip-address=127.0.0.{len(nodes) + 2}",
                    "--object-store-memory=400000000",
                    "--min-worker-port=0",
                ]
                start += ["--max-worker-port=0", "--dashboard-agent-listen-port=0"]
                with pytest.MonkeyPatch.context() as node:
                    for name, value in (("HF_HOME", home), ("HF_HUB_CACHE", home), ("HF_HUB_OFFLINE", "1")):
                        node.setenv(name, value)
                    node.setenv("PYTHONUNBUFFERED", "1")
                    nodes.append(psutil.Popen(start, stdout=subprocess.PIPE, text=True, cwd=home))
                assert any("Ray runtime started" in line for line in nodes[-1].stdout)
            yield address, nodes[1:]
        finally:
            for node in nodes:
                kill(node)


def test_a_table_gives_the_same_files(cluster):
    for out, ray in (("here", None), ("there", cluster[0])):
        amsler.train(made.eyes(), model=["auto", "rf"], folds=2, out=out, ray=ray)
    for name in ("predictions.csv", "history.csv", "results.json", "models/auto/weights.safetensors"):
        assert Path("here", name).read_bytes() == Path("there", name).read_bytes()


def test_a_workers_complaint_reaches_the_user(cluster):
    with pytest.raises(InputError, match=r"^optidon needs exactly two classes"):
        amsler.train(made.eyes(classes=("a", "b", "c")), model="optidon", ray=cluster[0])


@pytest.mark.slow
def test_scans_give_the_same_answers_though_a_node_is_killed(cluster):
    address, nodes = cluster
    scans, other = made.scan_folder("scans", patients=10), made.scan_folder("other", patients=2)
    options = [
        "--model",
        "auto",
        "--model",
        "frozen",
        "--folds",
        "2",
        "--epochs",
        "2",
        "--jobs",
        "1",
        "--external",
        other,
    ]
    command = [sys.executable, "-m", "amsler", "train", scans, *options, "--ray", address, "--out", "there"]
    with subprocess.Popen([*command, "--cache", "cache"]) as driver:
        while not any(one.cmdline()[:1] == ["ray::_fit"] for one in nodes[1].children(recursive=True)):
            assert driver.poll() is None, "no fit reached the second node"
            time.sleep(0.05)
        kill(nodes[1])
    assert driver.returncode == 0 and made.cli("train", scans, *options, "--out", "here").exit_code == 0
    here, there = (amsler.load(one).predictions for one in ("here", "there"))
    assert here.query("model == 'auto'").equals(there.query("model == 'auto'"))
    np.testing.assert_allclose(here["p_NORMAL"], there["p_NORMAL"], atol=1e-4)  # features came in other batches


@pytest.mark.parametrize("address", ["127.0.0.1:{}", "nonsense"])
def test_a_wrong_address_is_refused(address):
    with pytest.raises(InputError, match="No Ray cluster answers"):
        amsler.train(made.eyes(), ray=address.format(free_port()), out="run")
    assert not Path("run").exists()
