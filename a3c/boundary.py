"""The boundary between the trainer and an environment's code, which share a process (docs/environments.md).

Each side has its own working directory, and its own settings of torch and NumPy. Crossing swaps those that differ.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Values = dict[str, Any]  # by the name of a `_Switch`
PLAIN = {"gradients": True, "autocast": False, "flush_denormal": False}  # as in any fresh process
SMALLEST_NORMAL = sys.float_info.min


class _Switch(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]


class _Sides:
    """What each side has set, in this process."""

    def __init__(self) -> None:
        self.trainer: Values | None = None  # while the environment's code runs
        self.program: Values = {}  # what the program that called us has chosen, which is for its environment
        self.environment: Values = {}  # what that has chosen itself
        # By the trainer's directory: where imports have moved to, and where any of the environment's code has.
        self.imported_to: dict[str, str] = {}
        self.moved_to: dict[str, str] = {}
        self.generator_state: Any = None  # of torch's, once the environment has seeded that


_sides = _Sides()


@functools.cache
def _switches(torch: Any) -> dict[str, _Switch]:
    """`torch` is None in a command that has no need of it."""
    switches = {"directory": _Switch(os.getcwd, _enter_if_there)}
    if torch is None:
        return switches
    numpy = sys.modules["numpy"]
    has_modes = torch._C._len_torch_function_stack  # a default device is one, and asking for that is slow
    return switches | {
        "dtype": _Switch(torch.get_default_dtype, torch.set_default_dtype),
        "device": _Switch(lambda: torch.get_default_device() if has_modes() else None, torch.set_default_device),
        "threads": _Switch(torch.get_num_threads, torch.set_num_threads),
        "matmul_precision": _Switch(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
        "gradients": _Switch(torch.is_grad_enabled, torch.set_grad_enabled),
        "autocast": _Switch(lambda: torch.is_autocast_enabled("cpu"), lambda on: torch.set_autocast_enabled("cpu", on)),
        "flush_denormal": _Switch(lambda: SMALLEST_NORMAL / 2 == 0, torch.set_flush_denormal),
        "numpy_errors": _Switch(numpy.geterr, lambda errors: numpy.seterr(**errors)),
    }


def _enter_if_there(directory: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.chdir(directory)


def _read() -> Values:
    return {name: get() for name, (get, _) in _switches(sys.modules.get("torch")).items()}


def _change(now: Values, wanted: Values) -> None:
    if now != wanted:
        switches = _switches(sys.modules.get("torch"))
        for name, value in wanted.items():
            if name in now and now[name] != value:
                switches[name].set(value)


def _lend_generator() -> tuple[Any, int] | None:
    """torch's generator, and the seed that the trainer gave it."""
    if "torch" not in sys.modules:
        return None
    generator = sys.modules["torch"].default_generator
    seed = generator.initial_seed()
    if _sides.generator_state is not None:
        generator.set_state(_sides.generator_state)
    return generator, seed


def _take_generator_back(lent: tuple[Any, int] | None) -> None:
    """After a `torch.manual_seed(0)` in every reset, the trainer would draw the same noise in every episode."""
    if lent and lent[0].initial_seed() != lent[1]:
        _sides.generator_state = lent[0].get_state()
        lent[0].manual_seed(lent[1] + 1)


class Inside:
    """A context for calling the environment's code. It is a class because it is entered at every step.

    With `is_building`, the code starts in the directory where the first constructor did, so that each may enter the
    same folder by a relative path. `is_importing` is for a module that registers or defines environments.
    """

    def __init__(self, *, is_building: bool = False, is_importing: bool = False) -> None:
        self._starts = _sides.imported_to if is_building or is_importing else _sides.moved_to
        self._is_importing = is_importing

    def __enter__(self) -> None:
        self._is_nested = _sides.trainer is not None
        if not self._is_nested:
            ours = _sides.trainer = _read()
            self._theirs = ours | PLAIN | _sides.program | _sides.environment
            self._theirs["directory"] = self._starts.get(ours["directory"], ours["directory"])
            _change(ours, self._theirs)
            self._generator = _lend_generator()

    def __exit__(self, *error: object) -> None:
        ours = _sides.trainer
        if self._is_nested or ours is None:
            return
        _sides.trainer = None
        _take_generator_back(self._generator)
        now = _read()
        if now != self._theirs:
            changes = {name: now[name] for name in ours if now[name] != self._theirs[name]}
            if directory := changes.pop("directory", None):
                _sides.moved_to[ours["directory"]] = directory
                _sides.imported_to.update({ours["directory"]: directory} if self._is_importing else {})
            _sides.environment |= changes
        _change(now, ours)


@contextlib.contextmanager
def outside() -> Iterator[None]:
    """A context for the trainer's code, where that may be called from inside."""
    ours = _sides.trainer
    theirs = _read()
    _sides.trainer = None
    _change(theirs, ours or {})
    try:
        yield
    finally:
        _change(_read(), theirs if ours else {})
        _sides.trainer = ours


@contextlib.contextmanager
def for_a_run() -> Iterator[None]:
    """A context for the trainer, in a user's program. The torch settings of that program go to its environment."""
    programs = _read()
    usual = {"dtype": sys.modules["torch"].float32, "device": None, "gradients": True, "autocast": False}
    _sides.generator_state = None
    _sides.program = {name: programs[name] for name in ("dtype", "device") if programs[name] != usual[name]}
    _change(programs, usual)
    try:
        yield
    finally:
        _sides.program = {}
        _change(_read(), {name: programs[name] for name in usual})


def has_own_settings() -> bool:
    """Whether an environment has changed any."""
    return bool(_sides.environment) or os.getcwd() in _sides.moved_to


def program_settings() -> Values:
    """For `adopt` in a child process."""
    return _sides.program


def adopt(settings: Values) -> None:
    _sides.program = settings
