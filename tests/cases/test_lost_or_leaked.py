"""Nothing of the user's is lost, and nothing secret is written."""

import shutil
from pathlib import Path

import pytest

from tests.cases.helpers import POLE, refusal, train

pytestmark = pytest.mark.slow


def test_no_output_replaces_an_input_or_a_stored_model():
    shutil.copy(train(*POLE)["last"], "mine.pt")
    shutil.copy("mine.pt", "model.gif")
    Path("link.npz").symlink_to("mine.pt")
    Path("logs/studies.db").write_bytes(b"a study")
    Path("tuned.yml").write_text("gamma: 0.9")
    Path("prices.csv").write_text("1")
    for words in (
        ["play", "mine.pt", "-n", 5, "--record", "mine.pt"],
        ["play", "mine.pt", "-n", 5, "--record", "link.npz"],
        ["play", "model.gif", "-n", 5, "--video", "model.gif"],
        ["play", "mine.pt", "-n", 5, "--video", "both.gif", "--record", "both.gif"],
        ["play", "mine.pt", "-n", 5, "--env-kwargs", "table:prices.csv", "--record", "prices.csv"],
        ["tune", *POLE, "-o", "logs/studies.db"],
        ["tune", *POLE, "--storage", "sqlite:///new.study", "-o", "new.study"],
        ["tune", *POLE, "--settings", "tuned.yml"],
        ["report", "-o", "mine.pt"],
        ["report", "--episodes-csv", "logs/CartPole-v1_1/events.jsonl"],
    ):
        assert "Cannot write" in refusal(*words), words
