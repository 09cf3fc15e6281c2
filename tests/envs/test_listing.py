import sys
from pathlib import Path

import gymnasium
import pytest

from a3c.envs import ids
from a3c.envs.listing import list_envs
from a3c.errors import UsageError
from tests.helpers import command, summary


@pytest.mark.slow
def test_every_listed_id_is_one_that_env_takes(capsys):
    listed = list_envs("", [])
    assert {"MsPacman-v5", "PongNoFrameskip-v4", "CartPole-v1", "Warehouse-v0", "MiniGrid-Empty-5x5-v0"} <= set(listed)
    assert {"JobAuction-v0", "pettingzoo:classic.tictactoe_v3"} <= set(listed)
    assert not {"Hopper-v2", "GymV26Environment-v0", "BabyAI-GoToObj-v0"} & set(listed)
    assert [ids.identify(name, []).id.removeprefix("ALE/") for name in listed] == listed
    assert capsys.readouterr().out == ""


def test_text_narrows_in_any_case():
    assert list_envs(" cartPOLE-v1", []) == ["CartPole-v1"]
    assert list_envs("no such thing", []) == []


def test_a_users_ids_are_listed_if_their_modules_import(monkeypatch):
    monkeypatch.setattr(gymnasium.envs.registration, "registry", registry := dict(gymnasium.registry))
    monkeypatch.setattr(gymnasium, "registry", registry)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("listed.py").write_text(
        "from gymnasium import register\n"
        "register('Listed-v0', 'tests.toys:Endless')\nregister('Listed-v1', 'not_installed:Env')\n"
    )
    assert list_envs("listed", ["listed"]) == ["Listed-v0"]
    del sys.modules["listed"]
    with pytest.raises(UsageError, match="Cannot import not_installed"):
        list_envs("", ["not_installed"])


def test_the_flag_prints_ids_and_trains_nothing():
    assert command("main", "--list-envs", "cartpole-v1").stdout == "CartPole-v1\n"
    assert summary(command("main", "--list-envs", "no such thing", "--json")) == {"envs": []}
    assert not Path("logs").exists()
