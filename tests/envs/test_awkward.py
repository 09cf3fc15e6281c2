"""An awkward environment is learned, or refused with the cause. It is never misread."""

import multiprocessing
import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import a3c
from a3c.envs.batch import EnvBatch
from a3c.interop.onnx import to_onnx
from a3c.models.loading import restore_policy
from a3c.runs import checkpoint
from tests.awkward import Doors
from tests.helpers import SMALL, Running, built, command, events, summary, train, train_briefly, until
from tests.toys import Endless

QUICK = {"steps": 6000, "num_steps": 4, "memory": "none", "lr": 0.01, "gamma": 0}


@pytest.mark.parametrize(("env", "least"), [("Clock-v0", 1), ("Unbounded-v0", 0.7), ("Driving-v0", 0.9)])
def test_awkward_spaces_are_learned(env, least):
    assert train(env, **QUICK).final_score >= least


@pytest.mark.parametrize(("prize", "shown"), [(1e-8, "1e-08"), (1e8, "100,000,000")])
def test_rewards_of_any_size_are_learned_and_printed(prize, shown, capsys):
    assert train("Doors-v0", env_kwargs={"prize": prize}, **QUICK).final_score == pytest.approx(prize, abs=0)
    assert f"The final model scored {shown} " in capsys.readouterr().err


def returning(space=Doors.observation_space, **methods):
    return type("Odd", (Doors,), {"observation_space": space, **methods})


class OldInterface(Doors):
    def reset(self):
        return np.zeros(3)


IMAGE = spaces.Box(0, 255, (3, 8, 10), np.uint8)
PARTS = spaces.Dict(view=spaces.Tuple((IMAGE,)))
MISFITS = {
    r"shape \(8, 10, 3\), but its space has \(3, 8, 10\)": returning(IMAGE, sign=lambda _: np.zeros((8, 10, 3), "u1")),
    "declared as uint8, but the environment returned float64": returning(
        IMAGE, sign=lambda _: np.full(IMAGE.shape, 0.5)
    ),
    r"observation_view_0 has shape \(8, 10\)": returning(PARTS, sign=lambda _: {"view": (np.zeros((8, 10), "u1"),)}),
    r"declares a part \['view'\]": returning(PARTS, sign=lambda _: {"veiw": 0}),
    "it is 3, where 0 to 2 are declared": returning(spaces.Discrete(3), sign=lambda _: 3),
    "reward must be one number": returning(reward=lambda *_: [1, 2]),
    "step returned 4 values": returning(step=lambda self, _: (self.sign(), 0, True, {})),
    "old gym interface": OldInterface,
    "mask needs 3 entries": returning(action_masks=lambda _: [1, 0]),
}


@pytest.mark.parametrize("message", MISFITS)
def test_a_misfit_is_refused_before_the_run_exists(message):
    with pytest.raises(a3c.UsageError, match=message):
        a3c.train(MISFITS[message], workers=0, steps=64, **SMALL)
    assert not Path("logs").exists()


def test_a_later_misfit_saves_the_run_and_ends_it():
    class Later(Endless):
        def step(self, action):
            observation, *rest = super().step(action)
            return (np.zeros(2) if self.age > 100 else observation), *rest

    with pytest.raises(a3c.RunError, match=r"has shape \(2,\), but its space has \(1,\)"):
        a3c.train(Later, workers=0, run="r", **SMALL)
    assert Path("modeldata/r/last.pt").exists()


def test_harmless_differences_train_with_one_warning(capsys):
    odd = returning(sign=lambda self: 2 * Doors.sign(self)[None], reward=lambda self, _: np.array([0.5]))
    assert a3c.train(odd, workers=0, steps=64, **SMALL).final_score == 0.5
    assert capsys.readouterr().err.count("outside the bounds") == 1


@pytest.mark.parametrize("source", ["info", "observation", "method"])
def test_masks_hold_in_training_evaluation_and_the_api(source):
    result = train_briefly("Locked-v0", env_kwargs={"source": source})
    assert {event["return"] for event in events(result.run, "episode")} == {result.final_score} == {1}
    agent = a3c.load(result.last)
    env = agent.make_env()
    for seed in range(10):
        env.step(agent.act(env.reset(seed=seed)[0]))
    if source != "observation":
        assert [agent.act(np.zeros(3, np.float32), action_mask=mask) for mask in np.eye(3)] == [0, 1, 2]


@pytest.mark.parametrize("algo", ["a2c", "ppo", "trpo", "acktr", "acer", "dqn"])
def test_every_algorithm_with_discrete_actions_keeps_to_the_mask(algo):
    starts = {"learning_starts": 16} if algo in ("acer", "dqn") else {}
    result = train_briefly("Locked-v0", algo=algo, **starts)
    assert (result.final_score, result.skipped_updates) == (1, 0)


@pytest.mark.slow
def test_masks_hold_in_play_and_in_onnx():
    runtime = pytest.importorskip("onnxruntime")
    result = train_briefly("tests.awkward:Locked-v0", memory="none")
    assert summary(command("play", result.run, "--episodes", 20, "--json"))["returns"] == [1] * 20
    saved = checkpoint.load(result.last)
    model, _, _ = to_onnx(restore_policy(saved), saved.spaces, saved.settings)
    inputs = {"observation": np.zeros((3, 3), np.float32), "action_mask": np.eye(3, dtype=np.float32)}
    assert runtime.InferenceSession(model).run(["action"], inputs)[0].tolist() == [0, 1, 2]


def test_training_episodes_that_never_end_are_truncated():
    settings, factory, described, _ = built("Endless-v0")
    envs = EnvBatch(factory, described, [0], capped=settings.cap_episodes)
    episodes = [episode for _ in range(10_000) for episode in envs.step(np.zeros((1, 1), int)).episodes]
    assert [(episode.length, episode.truncated) for episode in episodes] == [(10_000, True)]


def test_a_single_instance_simulator_names_the_flags_that_it_needs():
    with pytest.raises(a3c.UsageError, match="--envs-per-worker 1 and --workers 1 or more"):
        train("Alone-v0")


@pytest.mark.slow
def test_a_single_instance_simulator_trains_with_workers():
    assert train("Alone-v0", workers=2, steps=64, eval_episodes=2).final_score is not None


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_each_instance_has_its_own_index_and_is_closed(workers):
    train_briefly("Ported-v0", workers=workers)
    assert not list(Path().glob("port*"))
    indices = list(map(int, Path("built").read_text().split()))
    live = 2 * max(workers, 1) + 2
    assert set(indices) == set(range(live))
    assert len(indices) <= live + 3


@pytest.mark.slow
def test_a_slow_simulator_trains_and_ctrl_c_reaches_into_its_step():
    words = ["--env", "tests.awkward:Ported-v0", "--env-kwargs", "seconds:0.15", "--num-steps", 2, "--workers", 1]
    with Running(*words, "--run", "r", fresh=False) as running:
        running.first("progress")
        Path("slow").touch()
        until(lambda: "Waiting for the environments" in running.output)
        assert running.stop() == 130
    assert "to step, so this run has envs_per_worker 1" in running.output
    assert events("r", "end")[0]["steps"] > 0
    assert not list(Path().glob("port*"))


def in_a_pool():
    try:
        a3c.train("CartPole-v1", workers=2)
    except a3c.UsageError as error:
        return str(error), a3c.train("CartPole-v1", steps=16, quiet=True, **SMALL).steps


@pytest.mark.slow
def test_a_pool_process_trains_without_workers():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        message, steps = pool.apply(in_a_pool)
    assert "Give workers=0" in message
    assert steps == 16


def test_an_old_gym_environment_is_named():
    old = type("Env", (), {"__module__": "gym.core"})
    with pytest.raises(a3c.UsageError, match="old gym package"):
        a3c.train(old, workers=0)


def test_running_out_of_memory_gives_no_traceback():
    class Greedy(Endless):
        def step(self, action):
            return super().step(action) if self.age < 20 else np.empty(2**60, "u1")

    with pytest.raises(a3c.RunError, match="memory") as caught:
        a3c.train(Greedy, workers=0, **SMALL)
    assert "Traceback" not in str(caught.value)


def random_space(rng, depth=0):
    def size():
        return rng.choice([1, 1, 2, 3, 6])

    def box():
        dtype = rng.choice([np.float16, np.float32, np.float64, np.uint8, np.int16, np.int64])
        shape = [size() for _ in range(rng.randrange(4))]
        high = rng.choice([1, 100, np.inf if np.dtype(dtype).kind == "f" else min(2**40, np.iinfo(dtype).max)])
        return spaces.Box(rng.choice([0, 0 if dtype == np.uint8 else -high]), high, shape, dtype)

    def parts():
        return [random_space(rng, depth + 1) for _ in range(rng.choice([0, *[1, 2, 3] * 6]))]

    kinds = {
        box: 12,
        lambda: spaces.Discrete(size(), start=rng.randint(-3, 3)): 6,
        lambda: spaces.MultiDiscrete(np.full([size() for _ in range(rng.randint(1, 2))], size())): 4,
        lambda: spaces.MultiBinary([size(), size()]): 4,
        lambda: rng.choice([spaces.Text(4), spaces.Sequence(spaces.Discrete(2))]): 1,
        lambda: spaces.Tuple(parts()): 12 * (depth < 2),
        lambda: spaces.Dict({f"k {index}": part for index, part in enumerate(parts())}): 12 * (depth < 2),
    }
    return rng.choices(list(kinds), list(kinds.values()))[0]()


def test_any_nested_spaces_are_trained_on_or_refused():
    outcomes = []
    for seed in range(40):
        rng = random.Random(seed)

        class Drawn(gymnasium.Env):
            observation_space = random_space(rng)
            action_space = random_space(rng)
            observation_space.seed(seed)

            def reset(self, *, seed=None, options=None):
                return self.observation_space.sample(), {}

            def step(self, action):
                assert self.action_space.contains(action), action
                return self.observation_space.sample(), 1.0, False, False, {}

        try:
            result = a3c.train(Drawn, workers=0, steps=24, max_episode_length=3, seed=0, quiet=True, **SMALL)
            outcomes.append((result.final_score, result.skipped_updates))
        except a3c.UsageError as error:  # which a command turns into exit status 2
            assert "not supported" in str(error)
    assert set(outcomes) == {(3, 0)}
    assert 20 <= len(outcomes) < 40
