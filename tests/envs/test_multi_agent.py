"""Seats, opponents and the sorting of turns into rollouts."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pettingzoo.classic.tictactoe.board import Board

import a3c
from a3c.envs import ids
from a3c.envs.batch import EnvBatch
from a3c.errors import UsageError
from a3c.rollouts.multi_agent_collector import MultiAgentCollector, games_per_worker
from a3c.runs import checkpoint
from tests.helpers import built, command, events, summary, train
from tests.toy_game import Relay

TIC_TAC_TOE, RELAY = "pettingzoo:classic.tictactoe_v3", "pettingzoo:tests.toy_game"
BRIEF = {"steps": 256, "net_arch": 8, "eval_episodes": 4}


def rollouts(env, count, **given):
    settings, factory, spaces, policy = built(env, normalize_rewards=False, **given)
    torch.nn.init.normal_(policy.members[0].actor.weight)
    envs = EnvBatch(factory, spaces, range(games_per_worker(settings, spaces)))
    collector = MultiAgentCollector(envs, policy, settings, np.random.default_rng(0), lambda: None)
    return [collector.collect(None) for _ in range(count)], policy


def lines(marks):
    return any(all(marks[square] for square in line) for line in Board.winning_combinations)


@pytest.mark.parametrize("opponent", ["self", "random"])
def test_each_move_gets_its_own_reward_and_the_loser_gets_its_loss(opponent):
    rewards = []
    for rollout in rollouts(TIC_TAC_TOE, 4, algo="dqn", opponent=opponent, exploration_final_eps=0.5)[0]:
        for t, b in np.ndindex(rollout.done.shape):
            (own, other), action = rollout.next_observations[0][t, b].view(9, 2).T, rollout.actions[t, b, 0]
            assert rollout.observations[2][t, b, action] == own[action] == 1, "a legal move, which shows afterwards"
            assert rollout.rewards[t, b] == lines(own) - lines(other)
            assert rollout.done[t, b] == (lines(own) or lines(other) or (own + other).all())
            assert rollout.first[t, b] == (rollout.observations[0][t, b, ::2].sum() == 0)
            rewards.append(rollout.rewards[t, b])
    assert set(rewards) == {-1, 0, 1}


@pytest.mark.parametrize("policies", ["shared", "each"])
@pytest.mark.parametrize("opponent", ["self", "first"])
def test_columns_replay_as_they_were_played(policies, opponent):
    """The memory, the member and the time limit's value are each agent's own, even where seats change in a column."""
    collected, policy = rollouts(RELAY, 3, policies=policies, opponent=opponent, num_steps=7, envs_per_worker=4)
    for rollout in collected:
        again = policy(rollout.observations, rollout.state, rollout.first)[0]
        torch.testing.assert_close(again.parameters, rollout.distribution.parameters)
        late = rollout.observations[1][..., 1].numpy() > 0
        assert (rollout.truncated == rollout.done & late).all() and (
            (rollout.truncation_values != 0) == rollout.truncated
        ).all()
    assert all(torch.cat([rollout.observations[1] for rollout in collected]).sum((0, 1)) > 0)


def test_bfloat16_leaves_the_encoder_its_gradient():
    (rollout,), policy = rollouts(RELAY, 1, precision="bfloat16")
    rollout.values.sum().backward()
    assert policy.members[0].encoders[0].dense[0].weight.grad.any()


@pytest.mark.parametrize(("algo", "memory", "workers"), [("ppo", "gru", 2), ("a3c", "lstm", 0), ("dqn", "none", 0)])
@pytest.mark.slow
def test_a_simultaneous_game_is_learned_with_a_policy_for_each_agent(algo, memory, workers):
    flags = {"algo": algo, "memory": memory, "workers": workers, "env_kwargs": {"forgetful": memory != "none"}}
    flags |= {"net_arch": 16, "hidden_size": 16, "lr": 1e-2, "gamma": 0.5, "num_steps": 6, "eval_opponent": "self"}
    result = train(RELAY, policies="each", steps=5000 if algo == "dqn" else 12_000, **flags)
    assert events(result.run, "eval")[-1]["agents"] == {"early": 1, "late": 2}


@pytest.mark.parametrize("algo", ["a2c", "trpo", "acktr", "acer"])
@pytest.mark.slow
def test_no_algorithm_moves_illegally(algo):
    """The toy raises on an illegal move."""
    result = train(RELAY, algo=algo, policies="each", steps=1500, net_arch=8, eval_episodes=4)
    assert result.skipped_updates == 0 and result.best_score >= 0


def test_opponents_and_what_play_reports():
    first = train(TIC_TAC_TOE, **BRIEF)
    assert set(events(first.run, "episode")[0]["agents"]) == {"player_1", "player_2"}, "it trains against itself"
    assert events(first.run, "eval")[-1]["opponents"], "but is not scored against itself"
    shutil.copy(first.best, "rival.pt")
    second = train(TIC_TAC_TOE, opponent="rival.pt", agents="Player_2", workers=1, **BRIEF)
    Path("rival.pt").unlink()

    played = summary(command("play", second.run, "--episodes", 20, "--video", "game.gif", "-n", 5, "--json"))
    assert played["agents"] == {"player_2": played["mean"]} and played["opponents"] == {"player_1": -played["mean"]}
    rule = "tests.toy_game:last_free_square"
    played = summary(command("play", first.run, "--opponent", rule, "--episodes", 6, "--json"))
    assert played["lengths"][:2] * 3 == played["lengths"] and set(played["agents"]) == {"player_1", "player_2"}


def test_a_function_may_build_the_game_and_a_length_limit_cuts_it():
    result = a3c.train(Relay, workers=0, max_episode_length=3, quiet=True, **BRIEF)
    assert {(event["length"], event["truncated"]) for event in events(result.run, "episode")} == {(3, True)}
    agent = a3c.load(result.last)
    env = agent.make_env()
    assert agent.step(env.reset()[0]).probabilities[2] == 0


def test_a_checkpoint_from_elsewhere_imports_only_pettingzoo_itself():
    for env, name in ((TIC_TAC_TOE, "known.pt"), (RELAY, "unknown.pt")):
        checkpoint.save(
            checkpoint.Checkpoint(**vars(checkpoint.load(train(env, **BRIEF).best)) | {"run_id": "x"}), Path(name)
        )
    a3c.load("known.pt").make_env()
    with pytest.raises(UsageError, match=r"--gym-packages tests\.toy_game"):
        a3c.load("unknown.pt").make_env()
    saved = checkpoint.load(Path("unknown.pt"))
    disguised = dataclasses.replace(saved.settings, env="PettingZoo:pettingzoo.tests.toy_game")
    checkpoint.save(dataclasses.replace(saved, settings=disguised), Path("disguised.pt"))
    with pytest.raises(UsageError, match=r"--gym-packages tests\.toy_game"):
        a3c.load("disguised.pt").make_env()
    a3c.load("unknown.pt", gym_packages=["tests.toy_game"]).make_env()


@pytest.mark.parametrize(
    "typed", ["PettingZoo:TicTacToe", "pettingzoo:classic/tictactoe-v3", "pettingzoo:tictactoe_v3"]
)
def test_ids_as_people_type_them(typed):
    assert ids.identify(typed, []).id == TIC_TAC_TOE


@pytest.mark.parametrize(
    ("env", "flags", "message"),
    [
        ("pettingzoo:classic.tictacto_v3", {}, "Did you mean classic.tictactoe_v3"),
        ("pettingzoo:tictacto", {}, "Did you mean tictactoe_v3"),
        ("pettingzoo:json", {}, "no function env or parallel_env"),
        (TIC_TAC_TOE, {"agents": "player_3"}, "no agent player_3"),
        (TIC_TAC_TOE, {"eval_opponent": "truthful"}, "no opponent 'truthful'. Use self, random, first"),
        (TIC_TAC_TOE, {"opponent": "absent.pt"}, "Cannot read absent.pt"),
        (TIC_TAC_TOE, {"frame_stack": 2}, "not for multi-agent games"),
        ("CartPole-v1", {"opponent": "random"}, "is for multi-agent games"),
        ("JobAuction-v0", {"env_kwargs": {"machines": 5}}, "machines is 5"),
        ("Warehouse-v0", {"memory_inputs": "49-73"}, "entries are 0-72"),
        ("Warehouse-v0", {"memory_inputs": "49-72", "memory": "none"}, "needs a memory"),
        ("Pong-v5", {"memory_inputs": 1}, "one vector"),
    ],
)
def test_refusals(env, flags, message):
    with pytest.raises(UsageError, match=message):
        train(env, **flags)
    assert not list(Path().iterdir())
