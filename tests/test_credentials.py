import random

import pytest

from a3c import credentials
from a3c.shell import shell_line


@pytest.mark.parametrize(
    "arguments",
    [
        {"apiKey": "abc"},
        {"db_password": 1234},
        {"headers": {"Authorization": "Bearer abc"}},
        {"feeds": [{"hf_token": "hf_abcdef"}]},
        {"url": "https://host/v1?symbol=X&api_key=abc&n=1"},
        {"url": "redis://:abc@host:1/0"},
    ],
)
def test_a_secret_is_hidden_once_and_comes_back(arguments):
    hidden = credentials.hidden(arguments, "env_kwargs")
    assert "abc" not in str(hidden) and "1234" not in str(hidden)
    assert credentials.hidden(hidden, "env_kwargs") == hidden
    assert credentials.revealed(hidden) == arguments


def test_ordinary_arguments_stay():
    arguments = {"token": "X", "max_tokens": 9, "secret": 7, "obs_key": "position", "key": "c major", "password": None}
    arguments |= {"url": "https://host:80/a@b?size=100000", "price": "$A3C"}
    assert credentials.hidden(arguments, "env_kwargs") == arguments == credentials.revealed(arguments)


def test_no_quoting_of_a_command_keeps_a_secret():
    rng = random.Random(0)
    for _ in range(200):
        secret = "".join(rng.choices("ab'\" \\$+/=.", k=8)) + "z"
        credentials.hidden({"api_key": secret}, "env_kwargs")
        for command in (shell_line(["--env-kwargs", f"api_key:{secret}"]), repr({"api_key": secret})):
            assert "z" not in credentials.scrubbed(command)
