import contextlib

import numpy as np
import pytest
import yaml

from a3c.envs.atari.sprite import Sprite
from a3c.envs.factory import EnvFactory
from a3c.errors import UsageError
from a3c.training.plan import make_plan
from a3c.training.request import Request
from tests.helpers import settings_for, with_sprite

# The player's row and column, from the console's memory. The addresses are those of AtariARI (Anand et al. 2019).
PLACES = {
    "MsPacman": lambda ram: (ram[16] + 6, ram[10] - 9),
    "SpaceInvaders": lambda ram: (190, ram[28] + 2),  # the score has the player's colour
    "Breakout": lambda ram: (190, ram[72] - 39),  # so have a row of bricks, the ball and a piece of the wall
    "Seaquest": lambda ram: (ram[97] + 37, ram[70] + 8),
}


def found_for(game, **given):
    return with_sprite(settings_for(f"{game}-v5", **given))


@pytest.mark.parametrize("game", PLACES)
def test_the_sprite_that_is_found_is_where_the_game_keeps_its_player(game):
    settings = found_for(game)
    env, sprite = EnvFactory.of(settings).make(1), Sprite(**settings.player_sprite)
    env.reset()
    places, errors = set(), []
    for action in np.random.default_rng(0).integers(env.action_space.n, size=60).repeat(4):
        env.step(action)
        if place := sprite.locate(env.ale.getScreen()[None])[0]:
            places.add(place)
            errors.append(np.abs(np.subtract(place, PLACES[game](env.ale.getRAM().tolist()))).max())
    assert len(places) > 10 and len(errors) > 150 and np.quantile(errors, 0.95) <= 8


@pytest.mark.parametrize("game", ["Robotank", "Atlantis"])  # the whole scene moves; nothing moves
def test_a_game_without_a_moving_player_keeps_its_plain_frames(game):
    settings = found_for(game)
    assert settings.player_sprite is None
    assert "no player found" in EnvFactory.of(settings).make(1).describe()


def test_the_densest_patch_within_the_rows_is_located():
    screens = np.zeros((2, 210, 160), np.uint8)
    screens[:, 10:30, 10:40] = 6  # a score
    screens[0, 60:62, 20:24] = 6  # a shot
    screens[0, 100:110, 120:130] = 6
    assert Sprite(6, 40, 200).locate(screens) == [(104, 124), None]
    assert Sprite(6, 220, 230).locate(screens) == [None, None]  # rows that only a taller screen has


def test_frames_are_the_plain_ones_rolled_and_the_view_waits_for_a_hidden_player():
    settings = found_for("Qbert")
    sprite = Sprite(**settings.player_sprite)
    centred, plain = (EnvFactory.of(each).make(1) for each in (settings, found_for("Qbert", egocentric=False)))
    shifts, hidden = [], 0
    for _ in range(2):
        shift = (0, 0)
        pictures = centred.reset()[0], plain.reset()[0]
        for action in np.random.default_rng(0).integers(6, size=150):
            if place := sprite.locate(plain.ale.getScreen()[None])[0]:
                shift = (len(pictures[0]) // 2 - (place[0] - settings.crop["crop1"]) // 2, 40 - place[1] // 2)
            hidden += place is None and shift != (0, 0)
            shifts.append(shift)
            edges = np.zeros_like(pictures[1])
            edges[0, :, 0] = edges[:, 0, 0] = 32
            np.testing.assert_array_equal(pictures[0], np.roll(pictures[1] ^ edges, shift, (0, 1)))
            pictures = centred.step(action)[0], plain.step(action)[0]
    assert hidden and len(set(shifts)) > 10


def test_a_runs_settings_keep_their_sprite_and_crop_for_their_own_game_only(tmp_path):
    stored = {"env": "ALE/Pong-v5", "egocentric": True, "player_sprite": {"color": 2, "top": 4, "bottom": 6}}
    stored |= {"crop": {"crop1": 0, "crop2": 0, "dimension2": 80}}
    path = tmp_path / "settings.yml"
    path.write_text(yaml.safe_dump(stored | {"about": {"format": 1, "commands": []}}))
    same, other = (
        make_plan(Request({"env": env}, settings_file=str(path)), contextlib.ExitStack()).settings
        for env in ("pong", "Breakout-v5")
    )
    assert (same.player_sprite, same.crop) == (stored["player_sprite"], stored["crop"])
    assert (other.player_sprite, other.crop) == (found_for("Breakout").player_sprite, found_for("Breakout").crop)


def test_the_player_is_looked_for_when_a_fixed_view_run_is_repeated_with_the_egocentric_one(tmp_path):
    path = tmp_path / "settings.yml"
    path.write_text("env: Pong-v5\negocentric: false\nplayer_sprite: null\nabout: {format: 1, commands: []}")
    plan = make_plan(Request({"egocentric": True}, settings_file=str(path)), contextlib.ExitStack())
    assert plan.settings.player_sprite == {"color": 200, "top": 22, "bottom": 210}


@pytest.mark.parametrize(
    ("sprite", "message"),
    [
        ({"color": 2}, "exactly the keys color, top and bottom"),
        ({"color": 300, "top": 0, "bottom": 9}, "has a color that must be"),
        ({"color": 2, "top": 9, "bottom": 9}, "less than its bottom"),
    ],
)
def test_an_impossible_sprite_is_refused(sprite, message):
    with pytest.raises(UsageError, match=message):
        settings_for("Pong-v5", player_sprite=sprite)
