"""What a researcher may ask of a run: its own figures, another level, and another task."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import a3c
from a3c.algos.diagnostics import explained_variance, kl_since
from a3c.nets.distributions import Categorical
from a3c.runs import checkpoint
from tests.helpers import SMALL, built, events, train, train_briefly
from tests.toys import Endless


class Telling(Endless):
    def step(self, action):
        observation, reward, *_ = super().step(action)
        info = {"age": np.float32([self.age]), "is_success": np.bool_(self.reward > 1), "why": "old", "map": np.eye(2)}
        return observation, reward, self.age == 3, False, info


gymnasium.register("Telling-v0", Telling)


def test_info_is_logged_for_episodes_and_as_means():
    result = train_briefly("Telling-v0", log_info=["age", "why", "map", "agee"], eval_env_kwargs={"reward": 2})
    assert {str(event["info"]) for event in events(result.run, "episode")} == {
        str({"age": 3.0, "why": "old", "is_success": False})
    }
    assert events(result.run, "progress")[-1]["info"] == {"age": 3, "is_success": 0}
    assert events(result.run, "eval")[-1]["info"] == {"age": 3, "is_success": 1}
    log = Path("logs", result.run, "train.log").read_text()
    assert log.count("--log-info agee: an episode ended without it") == log.count("--log-info map:") == 1


def test_every_training_episode_is_logged():
    result = train("Answer-v0", steps=2048)
    assert len(events(result.run, "episode")) == result.steps == 2048


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_evaluations_play_the_other_environment(workers):
    given = {"env_kwargs": {"reward": 5, "counts": False}, "max_episode_length": 4, "workers": workers}
    result = train_briefly("tests.toys:Endless-v0", eval_env="Telling-v0", eval_env_kwargs={"reward": 7}, **given)
    assert result.final_score == 21
    assert {event["return"] for event in events(result.run, "episode")} == {20}


def test_an_evaluation_environment_must_fit_the_network():
    with pytest.raises(a3c.UsageError, match=r"cannot play Acrobot-v1: it has observations of 6, 3 actions, not"):
        train_briefly(eval_env="Acrobot-v1")


def test_fine_tuning_keeps_the_layers_that_fit_and_names_the_others():
    source = train_briefly(run="pole", memory="lstm")
    result = train("Acrobot-v1", load=Path("pole"), steps=8, lr=1e-12, max_episode_length=5, seed=3, **SMALL)
    before, after = checkpoint.load(source.best), checkpoint.load(result.last)
    for name in ("core.cell.weight_hh", "critic.weight", "critic.bias"):
        torch.testing.assert_close(after.weights[name], before.weights[name])
    assert after.weights["actor.weight"].shape[0] == 3
    assert after.weights["actor.weight"].norm(dim=1).tolist() == pytest.approx([0.01] * 3)  # as a new run's
    assert after.statistics["return_moments.count"] == 2  # its prior, and one rollout
    log = Path("logs", result.run, "train.log").read_text()
    assert "start afresh: encoders.0.dense.0, actor, encoders.0.moments." in log


def test_fine_tuning_passes_between_tasks_with_and_without_masks():
    source = train_briefly(memory="lstm")
    result = train("Taxi-v4", load=source.last, steps=8, lr=1e-12, max_episode_length=5, **SMALL)
    weights = checkpoint.load(result.last).weights
    torch.testing.assert_close(
        weights["members.0.critic.weight"], checkpoint.load(source.last).weights["critic.weight"]
    )


def test_explained_variance():
    returns = torch.tensor([[1.0, 2.0], [3.0, 6.0]])  # their variance is 3.5
    assert explained_variance(torch.tensor([[2.0, 2.0], [2.0, 6.0]]), returns) == pytest.approx(1 - 0.5 / 3.5)
    assert explained_variance(returns + 9, returns) == 1
    assert explained_variance(returns * 0, returns) == explained_variance(returns, returns * 0) == 0


def test_kl_is_measured_from_the_policy_that_played():
    settings, _, _, policy = built("CartPole-v1")
    policy.actor.weight.data.zero_()
    policy.actor.bias.data = torch.tensor([0.9, 0.1]).log()

    class Played:
        observations = (torch.zeros(2, 3, 4),)
        state = policy.initial_state(3)
        first = torch.zeros(2, 3, dtype=torch.bool)
        distribution = Categorical(torch.zeros(2, 3, 2), [2])

    assert kl_since(Played, policy, settings) == pytest.approx(0.5 * np.log(0.5 / 0.9) + 0.5 * np.log(0.5 / 0.1))


@pytest.mark.parametrize("algo", ["a3c", "a2c", "ppo", "trpo", "acktr"])
def test_progress_events_show_how_learning_goes(algo):
    event = events(
        train_briefly(algo=algo, **({"optimizer": "Adam"} if algo in ("a3c", "a2c") else {})).run, "progress"
    )[-1]
    assert event["kl"] > 0
    assert event["explained_variance"] <= 1
    assert event["entropy"] > 0
