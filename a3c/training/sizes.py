"""Estimating a run's memory before any of it is allocated."""

from __future__ import annotations

import contextlib

from a3c import algos
from a3c.config.schema import Settings
from a3c.envs.batches import batch_class
from a3c.envs.factory import EnvFactory, Task
from a3c.envs.kind import Env
from a3c.envs.spaces import Spaces
from a3c.optim import optimizers
from a3c.rollouts.mailbox import mailbox_bytes
from a3c.system import machine

ENV_BYTES = 2**20  # an Atari emulator's; other environments' are unknown


def check_sizes(settings: Settings, spaces: Spaces, factory: EnvFactory) -> None:
    """Refuse a run that its algorithm cannot train, or that would not fit in memory or in shared memory."""
    algos.check_constructor(settings)
    policy = algos.outline_policy(settings, spaces)
    shapes = {name: parameter.shape for name, parameter in policy.named_parameters()}
    weights = 4 * sum(tensor.numel() for tensor in policy.state_dict().values())
    optimizer_state = 4 * sum(shape.numel() for shape in optimizers.state_shapes(settings, shapes).values())
    mailbox = mailbox_bytes(settings, spaces, policy)
    with contextlib.ExitStack() as built:

        def reset_env() -> Env:
            return built.enter_context(contextlib.closing(batch_class(factory)(factory, spaces, [0]))).envs[0]

        task = Task(spaces, reset_env)
        algorithm = algos.algorithm_class(settings.algo).check(settings, policy, task)

    rollout = 8 * policy.footprint * settings.num_steps * settings.envs_per_worker
    worker = 4 * weights + rollout + ENV_BYTES * (1 if factory.is_batched else settings.envs_per_worker)
    worker += 0 if settings.shared_optimizer else optimizer_state
    processes = machine.PROCESS_BYTES * (max(1, settings.workers or 0) + 1)
    evaluator = 3 * weights
    saving = 4 * (weights + optimizer_state)  # the shared model, and its copies on their way to disk
    machine.check_memory(processes + settings.worker_count * worker + evaluator + saving + algorithm + 3 * mailbox)
    if settings.workers:
        machine.check_shared_memory(weights + optimizer_state + mailbox)
