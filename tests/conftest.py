import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

import drivewm
from drivewm.core.extras import why_missing
from drivewm.training.config import FAMILIES

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")
# A background job inherits an ignored Ctrl-C, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "bridge":
            item.add_marker(pytest.mark.needs("carla"))


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        if reason := why_missing(*marker.args):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("DRIVEWM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data; point DRIVEWM_TEST_DATA at it")
    return folder


@pytest.fixture(scope="session")
def offline(tmp_path_factory):
    """Overrides that swap T5 for a small random one, so that the tests need no download."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, T5Config, T5EncoderModel

    folder = tmp_path_factory.mktemp("t5")
    words = ["<pad>", "<unk>", "rain", "at", "night", "clear", "noon", "fog", ","]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>").save_pretrained(
        folder
    )
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(words), d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    T5EncoderModel(config).save_pretrained(folder)
    return [f"world.text_model={folder}"]


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    drivewm.collect(folder, config="smoke")
    return folder


@pytest.fixture(scope="session")
def run(tmp_path_factory, logs, offline):
    folder = tmp_path_factory.mktemp("run")
    for stage in ("objects", "all", "detector", *FAMILIES):
        drivewm.train(stage, data=logs, out=folder, config="smoke", overrides=offline, device="cpu")
    return folder


@pytest.fixture
def one_thread():
    """spconv's CPU build is wrong with more."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["DRIVEWM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def page():
    """A tab in headless Chromium. Any script error fails the test."""
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("DRIVEWM_TEST_BROWSER") or shutil.which("chromium")
    if not chromium:
        pytest.skip("no chromium on the PATH; point DRIVEWM_TEST_BROWSER at one")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        tab, errors = browser.new_page(), []
        tab.on("pageerror", errors.append)
        yield tab
        browser.close()
    assert not errors


@pytest.fixture(scope="session")
def street():
    """Makes a scenario of some hazards, on an empty street that ends just after its first junction."""
    from drivewm.core.scenario import Traffic

    (scenario,) = drivewm.load_routes("dev", limit=1)
    changes = {"traffic": Traffic(vehicles=0, pedestrians=0), "waypoints": scenario.waypoints[:2]}
    return lambda *hazards: scenario.model_copy(update=changes | {"hazards": hazards})


@pytest.fixture(scope="session")
def serving():
    """Runs `drivewm serve` on a free port, for the length of a `with` block."""

    @contextmanager
    def serve(*options):
        command = [sys.executable, "-m", "drivewm", "serve", "--port", "0", *map(str, options)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                line = process.stderr.readline()
                assert "127.0.0.1:" in line, line + process.stderr.read()
                process.port = int(line.rpartition(":")[2])
                yield process
            finally:
                process.kill()

    return serve
