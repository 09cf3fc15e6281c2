"""The settings of an Atari run: its preset, its crop, and Gymnasium's own observations in place of a preset's."""

from __future__ import annotations

import math

from a3c.config import values
from a3c.config.files import read_mapping, shipped
from a3c.config.layers import Layer, shipped_entries, values_of
from a3c.config.presets import PRESETS
from a3c.config.schema import Marker, Settings, marked, parse_value
from a3c.envs.atari.ids import AtariId, atari_id, roms_by_game
from a3c.errors import UsageError, suggestion

FRAME_SETTINGS = (*marked(Marker.ATARI), "frame_stack")
# What only a preset's frames have, with the values that turn it off:
OF_PRESETS = {name: off for name, off in marked(Marker.ATARI).items() if name not in ("preset", "count_lives")}
SKIP_FRAMES = ("AtariPreprocessing", "DeepMindAtari")  # wrappers with a `frame_skip` of their own
NEED_THE_SCREEN = ("GrayscaleObservation", *SKIP_FRAMES)  # wrappers that would misread a preset's frames


def crop_in(path: str, game: AtariId, takes_default: bool = True) -> dict[str, int] | None:
    """A game's row of a crop table, whose keys are games, their ids, or Default."""
    rows: dict[str, dict[str, int]] = {}
    for key, row in read_mapping(path).items():
        named = atari_id(key.replace(" ", "").replace("'", ""))
        if named is None and key.lower() != "default":
            raise UsageError(f"{path}: {key} is not an Atari game.{suggestion(key, ['Default', *roms_by_game()])}")
        crop = parse_value(key, values.crop, row, path)
        if rows.setdefault(named.game if named else "default", crop) != crop:
            raise UsageError(f"{path}: {key} differs from an earlier row for the same game.")
    return rows.get(game.game) or (rows.get("default") if takes_default else None)


def shipped_crop(game: AtariId, preset: str) -> dict[str, int] | None:
    """The shipped Default serves only a fixed preset, whose network needs a crop."""
    return crop_in(str(shipped("settings") / "crops.json"), game, takes_default=PRESETS[preset].is_fixed)


def defaults(game: AtariId, preset: str) -> list[Layer]:
    layers = shipped_entries("atari.yml", filter(None, (PRESETS[preset].base, preset)))
    return [*layers, Layer("settings/crops.json", {"crop": shipped_crop(game, preset)})]


def _fixed_network(game: AtariId, preset: str) -> dict[str, object]:
    shape = marked(Marker.SHAPES_WEIGHTS)
    own = shape | values_of(defaults(game, preset))
    return {name: own[name] for name in shape if name not in ("preset", "hidden_size", "crop")}


def _wrappers(settings: Settings) -> list[tuple[str, dict[str, int]]]:
    return [(path.rpartition(".")[2], own) for entry in settings.env_wrapper for path, own in entry.items()]


def implied(game: AtariId, settings: Settings) -> list[Layer]:
    layers = []
    if PRESETS[settings.preset].is_fixed:  # whatever the algorithm would have
        layers.append(Layer(f"the {settings.preset} preset", _fixed_network(game, settings.preset)))
    wrappers = {name for name, _ in _wrappers(settings)}
    if wrappers.intersection(NEED_THE_SCREEN):
        skip = {"frameskip": 1} if "AtariPreprocessing" in wrappers else {}  # it skips frames itself
        layers.append(Layer("for the wrappers", {"env_kwargs": {**skip, "obs_type": "rgb"}}))
    if wrappers.intersection(NEED_THE_SCREEN) or "obs_type" in settings.env_kwargs:
        layers.append(Layer("for Gymnasium's own observations", {**OF_PRESETS, "frame_stack": 1}))
    return layers


def check(game: AtariId, settings: Settings, is_new: bool) -> None:
    obs_type = settings.env_kwargs.get("obs_type")
    if PRESETS[settings.preset].is_fixed:
        if obs_type or settings.max_pool or settings.crop is None:
            raise UsageError(
                f"The {settings.preset} preset has fixed frames: it needs a crop, and has no max_pool or obs_type."
            )
        for name, value in _fixed_network(game, settings.preset).items():
            if getattr(settings, name) != value:
                raise UsageError(f"The {settings.preset} preset has a fixed network: {name} cannot be changed.")
    if not is_new:
        return
    if obs_type and (unread := [name for name in OF_PRESETS if getattr(settings, name)]):
        raise UsageError(f"{unread[0]} is for a preset's frames, and this run has obs_type {obs_type}.")
    other = atari_id(settings.eval_env or game.name)
    if other and other.game != game.game and any(getattr(settings, name) for name in marked(Marker.ONE_GAME)):
        raise UsageError(
            f"Evaluations cannot play {other.name}: they would see it with the crop and the player of {game.game}. "
            "To give both games the whole screen, add: --no-egocentric --hyperparams crop:none"
        )


def wrappers_frame_skip(settings: Settings) -> int:
    """How many of the game's own steps the run's wrappers make for one."""
    return math.prod(int(own.get("frame_skip", 4)) for name, own in _wrappers(settings) if name in SKIP_FRAMES)
