"""One suite for all algorithms: each learns a toy task, resumes, and survives a killed worker."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import a3c
from a3c.config.algorithms import ALGORITHMS, Mode, applies
from a3c.envs.demonstrations import Recording
from a3c.models.loading import restore_policy
from a3c.runs import checkpoint
from tests.helpers import built, events, train, until

ON_A_TOY = {"envs_per_worker": 4, "num_steps": 8, "net_arch": 32, "hidden_size": 16, "gamma": 0.9, "eval_episodes": 10}
WHERE_READ = {"lr": 1e-2, "batch_size": 64, "learning_starts": 200, "updates_per_step": 0.15, "target_rate": 0.1}
WHERE_READ |= {"initial_temperature": 0.1, "action_noise": 0.3, "exploration_fraction": 0.5, "epochs": 3}


def demonstrate(arguments):
    """A file of perfect play."""
    settings, factory, spaces, _ = built("Detour-v0", env_kwargs=arguments)
    env, recording = factory.make(), Recording(settings.env, spaces)
    for seed in range(20):
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            actions = np.array([[env.unwrapped.cue]])
            recording.add([observation[None]], actions)
            observation, _, over, _, _ = env.step(actions.item())
    Path("shown.npz").write_bytes(recording.to_bytes())
    return "shown.npz"


def toy_flags(algo):
    arguments = {"continuous": "Discrete" not in ALGORITHMS[algo].actions}
    flags = {"algo": algo, "env_kwargs": arguments} | ON_A_TOY
    flags |= {name: value for name, value in WHERE_READ.items() if applies(name, algo)}
    if algo == "acktr":
        flags |= {"lr": 0.25, "max_kl": 0.01}
    return flags | ({"demonstrations": demonstrate(arguments)} if algo == "gail" else {})


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.slow
def test_it_learns_across_a_resume(algo):
    steps = 4000 if ALGORITHMS[algo].mode is Mode.REPLAY else 8000
    half = train("Detour-v0", steps=steps // 2, **toy_flags(algo))
    before = checkpoint.load(half.last)
    whole = train(resume=half.run, steps=steps)
    after = checkpoint.load(whole.last)
    assert whole.steps >= steps and whole.skipped_updates == 0
    counts = [name for name in before.optimizer if name.endswith("step") and applies("optimizer", algo)]
    assert all(
        after.optimizer[name] > 1.5 * before.optimizer[name] > 0 for name in counts if algo != "trpo" or "." in name
    )
    assert events(whole.run, "eval")[-1]["mean"] > 0.8

    agent = a3c.load(whole.last)
    env = agent.make_env()
    assert env.action_space.contains(agent.act(env.reset()[0]))


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.slow
def test_it_survives_killed_workers(algo):
    """Each worker is killed in turn, the learner last. The weights must go on changing."""

    def steps_after_a_while():
        seen = len(events("r", "progress"))
        return until(lambda: events("r", "progress")[seen:])[0]["steps"]

    def kill_both():
        try:
            until(lambda: events("r", "eval"))
            for rank in (1, 0):
                os.kill(events("r", "worker", rank=rank)[0]["pid"], signal.SIGKILL)
                until(lambda rank=rank: len(events("r", "worker", rank=rank, event="start")) == 2)
            steps = steps_after_a_while() + 1000
            # Not the newest checkpoint, at whose step the run may end.
            return checkpoint.load(until(lambda: [p for p in numbered()[:-1] if int(p.stem[5:]) > steps])[0])
        finally:
            Path("rich").touch()

    def numbered():
        return sorted(Path("modeldata/r").glob("step_*.pt"), key=lambda path: int(path.stem[5:]))

    flags = toy_flags(algo) | {"time": 100, "target_score": 50, "save_freq": 500, "eval_freq": 500, "workers": 2}
    with ThreadPoolExecutor() as pool:
        killer = pool.submit(kill_both)
        result = train(
            "tests.toys:Detour-v0", run="r", **flags | {"env_kwargs": flags["env_kwargs"] | {"bonus": "rich"}}
        )
    recovered, last = killer.result(), checkpoint.load(result.last)
    assert [event["rank"] for event in events("r", "worker", event="died")] == [1, 0]
    assert last.steps > recovered.steps
    assert any(not torch.equal(weight, recovered.weights[name]) for name, weight in last.weights.items())


@pytest.mark.slow
def test_recurrent_ppo_learns_what_needs_memory():
    flags = {"memory": "lstm", "hidden_size": 16, "net_arch": 16, "lr": 1e-2, "num_steps": 10, "batch_size": 80}
    result = train("Recall-v0", algo="ppo", steps=10_000, epochs=3, eval_episodes=50, **flags)
    assert events(result.run, "eval")[-1]["mean"] == 1


@pytest.mark.parametrize("algo", ["dqn", "acer", "sac", "td3"])
@pytest.mark.slow
def test_replay_bootstraps_through_a_time_limit(algo):
    """A reward of 1 for ever is worth 2 at a discount of 0.5. Counting the limit as an ending would give 1."""
    flags = toy_flags(algo) | {
        "gamma": 0.5,
        "max_episode_length": 1,
        "normalize_rewards": False,
        "buffer_size": 300,
        "lr": 0.03,
    }
    flags |= {"env_kwargs": flags["env_kwargs"] | {"counts": False}, "initial_temperature": 1e-4, "memory": "none"}
    result = train("Endless-v0", steps=2500, **{name: value for name, value in flags.items() if applies(name, algo)})
    policy, seen = restore_policy(checkpoint.load(result.last)), [torch.zeros(1, 1)]
    if "critics" in policy.helpers:
        value = policy.q_values(seen, policy.on_batch(seen).mode()).mean().item()
    else:
        value = a3c.load(result.last).step(np.zeros(1)).value
    assert value == pytest.approx(2, abs=0.2)


@pytest.mark.slow
def test_hindsight_solves_what_plain_replay_cannot():
    flags = {"algo": "dqn", "steps": 6000, "env_kwargs": {"bits": 8}, "eval_episodes": 50, "batch_size": 64}
    solved = {
        share: 1 - np.mean(events(train("BitFlip-v0", hindsight=share, **flags).run, "eval")[-1]["truncated"])
        for share in (0, 0.8)
    }
    assert solved[0] < 0.4 and solved[0.8] > 0.9
