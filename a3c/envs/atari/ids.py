"""The ids of Atari games, as people type them."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

from ale_py import roms

from a3c.errors import UsageError

TWO_PLAYER = ("Combat", "Joust", "MazeCraze", "Warlords")  # loading one of these ends the process
_ATARI = re.compile(r"(?:ale/)?([a-z0-9_]+?)(noframeskip|deterministic)?(?:-v(\d+))?")


@dataclass(frozen=True)
class AtariId:
    name: str  # as resolved: ALE/MsPacman-v5
    game: str  # MsPacman
    rom: str  # ms_pacman
    frameskip: int | tuple[int, int]  # a pair is a random skip, its upper end excluded
    sticky: float


@functools.cache
def roms_by_game() -> dict[str, str]:
    return {rom.title().replace("_", ""): rom for rom in roms.get_all_rom_ids()}


def atari_id(typed: str) -> AtariId | None:
    """The Atari game that `typed` names, or None if it names none."""
    match = _ATARI.fullmatch(typed.lower())
    game = match and next((game for game in roms_by_game() if game.lower() == match[1].replace("_", "")), None)
    if not match or not game:
        return None
    if game in TWO_PLAYER:
        raise UsageError(f"{game} is a two-player ROM, which the emulator cannot run for one player.")
    variant = match[2]
    version = match[3] or ("4" if match[2] else "5")
    if version not in (("0", "4") if variant else ("0", "4", "5")):
        forms = f"{game}-v5, {game}-v4, {game}-v0, {game}NoFrameskip-v4 or {game}Deterministic-v4"
        raise UsageError(f"There is no {typed}. Use {forms}.")
    sticky = 0.0 if version == "4" else 0.25
    if variant == "noframeskip":
        return AtariId(f"{game}NoFrameskip-v{version}", game, roms_by_game()[game], 1, sticky)
    if variant == "deterministic":
        skip = 3 if game == "SpaceInvaders" else 4  # as these ids always had: at 4 its shots can be invisible
        return AtariId(f"{game}Deterministic-v{version}", game, roms_by_game()[game], skip, sticky)
    if version == "5":
        return AtariId(f"ALE/{game}-v5", game, roms_by_game()[game], 4, sticky)
    return AtariId(f"{game}-v{version}", game, roms_by_game()[game], (2, 5), sticky)
