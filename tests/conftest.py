import pytest
import torch

import tests.toys  # noqa: F401 (registers the toy environments)
from a3c import credentials

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    credentials.given.clear()
    credentials.stored.clear()
    torch.manual_seed(0)
