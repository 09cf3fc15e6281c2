import ale_py
import cv2
import gymnasium
import numpy as np
import pytest
from skimage.color import rgb2gray

from a3c.envs import ids
from a3c.envs.atari.frames import Palette
from a3c.envs.atari.game import step_together
from a3c.envs.atari.ids import atari_id
from a3c.envs.batch import EnvBatch
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import probe
from a3c.errors import UsageError
from tests.helpers import settings_for

gymnasium.register_envs(ale_py)


def make(env, seed=3, render_mode=None, **given):
    return EnvFactory.of(settings_for(env, **given)).make(seed, render_mode)


@pytest.mark.parametrize(
    ("typed", "name", "skip", "sticky"),
    [
        ("MsPacman-v5", "ALE/MsPacman-v5", 4, 0.25),
        ("ale/MSPACMAN-V5", "ALE/MsPacman-v5", 4, 0.25),
        ("ms_pacman", "ALE/MsPacman-v5", 4, 0.25),
        ("pong-v0", "Pong-v0", (2, 5), 0.25),
        ("Pong-v4", "Pong-v4", (2, 5), 0),
        ("pongnoframeskip-v4", "PongNoFrameskip-v4", 1, 0),
        ("PongDeterministic-v0", "PongDeterministic-v0", 4, 0.25),
        ("SpaceInvadersDeterministic-v4", "SpaceInvadersDeterministic-v4", 3, 0),
    ],
)
def test_ids_as_people_type_them(typed, name, skip, sticky):
    game = atari_id(typed)
    assert (game.name, game.frameskip, game.sticky) == (name, skip, sticky)
    assert ids.identify(typed, []).id == name


def test_every_registered_atari_id_keeps_its_meaning():
    specs = [spec for spec in gymnasium.registry.values() if "ale_py" in str(spec.entry_point)]
    assert len(specs) > 300
    for spec in specs:
        game = atari_id(spec.id)
        theirs = (spec.id, spec.kwargs["game"], spec.kwargs["frameskip"], spec.kwargs["repeat_action_probability"])
        assert (game.name, game.rom, game.frameskip, game.sticky) == theirs


@pytest.mark.parametrize("game", ["Qbert-v5", "Enduro-v5", "AirRaid-v5"])  # the last has the PAL palette
def test_a_learned_palette_gives_the_emulators_own_greys(game):
    env, asked = make(game), []
    env.reset(seed=3)
    palette = Palette(lambda ale: asked.append(True) or ale.getScreenGrayscale())
    for step in range(200):
        env.step(step % 6)
        greys = palette.look_up(env.ale.getScreen()[40:], [env.ale])
        np.testing.assert_array_equal(greys, env.ale.getScreenGrayscale()[40:])
    assert 0 < len(asked) <= 128  # once for each colour at most


def test_hues_match_a_plain_version():
    env = make("MsPacman-v5", color=True)
    env.reset(seed=3)
    for step in range(150):
        hues = env.step(step % 9)[0][..., -1]
        np.testing.assert_allclose(hues, env.render()[2:170:2, ::2] @ [0.1, 0.4, -0.5] + 128, atol=0.51)


def test_an_id_that_never_existed_lists_those_that_do():
    with pytest.raises(UsageError, match="PongNoFrameskip-v4"):
        atari_id("PongNoFrameskip-v5")


@pytest.mark.parametrize(
    ("env", "options", "render_mode"),
    [
        ("ALE/Breakout-v5", {}, None),
        ("ALE/Breakout-v5", {"max_pool": True, "env_kwargs": {"max_num_frames_per_episode": 402}}, "rgb_array"),
        ("ALE/MsPacman-v5", {"env_kwargs": {"max_num_frames_per_episode": 1001, "mode": 2}}, None),
        ("Breakout-v0", {}, None),
        ("BreakoutNoFrameskip-v4", {}, None),
    ],
)
@pytest.mark.slow
def test_same_rewards_endings_and_screens_as_gymnasium(env, options, render_mode):
    ours, theirs = make(env, 3, render_mode, **options), gymnasium.make(env, **options.get("env_kwargs", {}))
    ours.reset(seed=3), theirs.reset(seed=3)
    rng, games, score = np.random.default_rng(0), 0, 0
    while games < 3:
        action = int(rng.integers(ours.action_space.n))
        outcome, (screen, *expected, _) = ours.step(action)[1:4], theirs.step(action)
        assert list(outcome) == expected
        assert np.array_equal(ours.render(), screen)
        score += outcome[0]
        if any(outcome[1:]):
            games += 1
            ours.reset(), theirs.reset()
    assert score > 0


@pytest.mark.slow
def test_every_single_player_game_runs():
    heights = set()
    for name in [key for key in gymnasium.registry if key.startswith("ALE/")]:
        env = make(name)
        env.reset(seed=3)
        assert env.observation_space.contains(env.step(env.action_space.n - 1)[0]), name
        heights.add(env.observation_space.shape[0])
    assert {105, 107, 110, 115, 125} <= heights


def test_classic_frames_match_their_definition():
    env, means, deviations = make("MsPacman-v5", preset="classic"), [], []
    for step in range(30):
        observation = env.step(step % 9)[0] if step else env.reset(seed=3)[0]
        frame = cv2.resize(cv2.resize(rgb2gray(env.render()[2:170]), (80, 84)), (80, 80))
        means.append(frame.mean()), deviations.append(frame.std())
        weights = 0.9999 ** np.arange(step, -1, -1)
        expected = (frame - np.average(means, weights=weights)) / (np.average(deviations, weights=weights) + 1e-8)
        np.testing.assert_allclose(observation[..., 0], expected, atol=1e-5)


@pytest.mark.parametrize("max_pool", [False, True])
def test_fast_frames_match_a_plain_version(max_pool):
    env, frames = make("Pong-v5", render_mode="rgb_array", frame_stack=3, max_pool=max_pool, color=False), []
    env.reset(seed=3)
    for step in range(40):
        observation = env.step(step % 6)[0].astype(float)
        grey = np.max(np.array(env.screens[-2 if max_pool else -1 :]) @ [0.299, 0.587, 0.114], axis=0)
        frames.append(grey[34:194].reshape(80, 2, 80, 2).mean((1, 3)))
        if step > 2:
            changes = [np.clip(frames[-n] - frames[-n - 1] + 128, 0, 255) for n in (1, 2)]
            np.testing.assert_allclose(observation, np.stack([frames[-1], *changes], -1), atol=2)
    assert (observation[..., 1] != 128).any()


@pytest.mark.parametrize(("count_lives", "endings"), [(True, 5), (False, 1)])
def test_a_lost_life_ends_the_episode_but_not_the_game(count_lives, endings):
    factory = EnvFactory.of(settings_for("Breakout-v5", count_lives=count_lives))
    batch, steps, rng = EnvBatch(factory, probe(factory).spaces, [1]), [], np.random.default_rng(1)
    while not (steps and steps[-1].episodes):
        steps.append(batch.step(rng.integers(4, size=(1, 1))))
    assert sum(step.done[0] for step in steps) == endings and not any(step.truncated[0] for step in steps)
    assert steps[-1].episodes[0][:3] == (sum(step.rewards[0] for step in steps), len(steps), False)


@pytest.mark.parametrize(
    ("game", "given"),
    [
        ("MsPacman-v5", {"frame_stack": 2}),
        ("MsPacman-v5", {"max_pool": False}),
        ("SpaceInvaders-v5", {"frame_stack": 4}),
        ("Qbert-v5", {"frame_stack": 1}),
        ("Pong-v0", {"player_sprite": {"color": 200, "top": 22, "bottom": 210}}),
        ("Pong-v5", {"env_kwargs": {"frameskip": 1}}),
    ],
)
@pytest.mark.slow
def test_games_stepped_together_match_games_stepped_alone(game, given):
    together, alone = ([make(game, seed, **given) for seed in (1, 2, 3)] for _ in range(2))
    for env in together + alone:
        env.reset()
    for actions in np.random.default_rng(0).integers(6, size=(200, 3)):
        outcomes = step_together(together, actions)
        np.testing.assert_equal(outcomes, [env.step(action) for env, action in zip(alone, actions, strict=True)])
    assert (outcomes[0][0] != outcomes[1][0]).any()


def test_an_old_opencv_is_refused_with_the_cure(monkeypatch):
    monkeypatch.setattr("cv2.__version__", "4.9.0")
    with pytest.raises(UsageError, match=r"4\.9\.0 is installed\. Run: pip"):
        probe(EnvFactory.of(settings_for("Pong-v5")))
