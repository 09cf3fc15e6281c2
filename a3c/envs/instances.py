"""`a3c.train(env)` with an environment that is already built. A run needs many, so it plays copies."""

from __future__ import annotations

from typing import Any

import cloudpickle

from a3c.errors import UsageError

USE_A_FUNCTION = "Pass a function that builds it, as in a3c.train(lambda: MyEnv(...))."


class Copies:
    """A function that builds an environment, as it was when this was made. `original` stays in this process."""

    def __init__(self, env: Any) -> None:
        self.__name__ = getattr(getattr(env, "spec", None), "name", None) or type(env.unwrapped).__name__
        self.original = env
        try:
            self._pickled = cloudpickle.dumps(env)
        except Exception as error:
            raise UsageError(
                f"A run needs copies of the environment, and there can be none: {error}. {USE_A_FUNCTION}"
            ) from error

    def __call__(self) -> Any:
        return cloudpickle.loads(self._pickled)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"original": None}
