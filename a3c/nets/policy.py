"""The actor-critic: an encoder for each part of the observation, an LSTM or a GRU, and two heads."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets import precision
from a3c.nets.cores import Core
from a3c.nets.distributions import Beta, Categorical, Distribution, Gaussian, Mixed
from a3c.nets.encoders import ACTIVATIONS, Encoders, VectorEncoder, create_encoders, dense_layers
from a3c.nets.flat import is_users, network_of
from a3c.nets.running_stats import RunningMeanStd
from a3c.nets.user_encoder import UserEncoder

GAINS = {"encoders": math.sqrt(2), "joint": math.sqrt(2), "core": 1.0, "actor": 0.01, "repeat": 0.01, "critic": 0.1}
TRAINING_AIDS = ("repeat",)  # layers that a model may have and another run of it lack
Heads = tuple[Tensor, Tensor, Tensor]  # the actor's raw outputs, the critic's, and the next state


class Policy(nn.Module):
    """The names of its attributes are the keys of checkpoints, so they never change.

    Args:
        settings: The run's settings.
        spaces: The environment's spaces.
        actor_outputs: The width of the actor head, for a subclass that gives it another meaning.
        critic_outputs: The width of the critic head. With 0 there is none.
    """

    def __init__(
        self, settings: Settings, spaces: Spaces, actor_outputs: int | None = None, critic_outputs: int = 1
    ) -> None:
        super().__init__()
        self._activation = ACTIVATIONS[settings.activation]
        self._is_orthogonal = settings.ortho_init
        # The parts of an observation meet before the dense layers, so that one can be read in the light of another.
        has_several_parts = len(spaces.parts()) > 1 and not settings.encoder
        joint_sizes = settings.net_arch if has_several_parts else []
        self.encoders = create_encoders(settings, spaces, [] if has_several_parts else settings.net_arch)
        self.joint = dense_layers(self.encoders.size, joint_sizes)
        self.feature_size = features = [self.encoders.size, *joint_sizes][-1]
        self._memory_inputs = settings.memory_inputs  # of influence-aware memory (Suau et al., arXiv 1911.07643)
        if self._memory_inputs:
            cast(Encoders, self.encoders).check_entries(self._memory_inputs)
        self.core = Core(settings.memory, len(self._memory_inputs) or features, settings.hidden_size)
        # The heads also read the features, so that learning need not wait for the LSTM to pass them on.
        head_inputs = self.core.size + (0 if self.encoders.is_classic else features)

        actions = spaces.actions()
        components = len(actions.bounded)  # the continuous ones
        self._discrete_sizes = actions.discrete_sizes
        self._continuous_kind = settings.distribution if components else None
        if self._continuous_kind == "beta" and not actions.bounded.all():
            raise UsageError("The beta distribution needs bounded actions. Use --distribution gaussian.")
        usual_outputs = sum(actions.discrete_sizes) + components * (2 if self._continuous_kind == "beta" else 1)
        self.actor = nn.Linear(head_inputs, actor_outputs or usual_outputs)
        self.critic = nn.Linear(head_inputs, critic_outputs) if critic_outputs else None
        self.repeat = nn.Linear(head_inputs, 2) if settings.action_repeat > 1 else None  # one step, or hold
        self.chooses_repeats = False  # see `for_training`
        self.skipped_steps = settings.action_repeat - 1 if self.core.size else 0  # see `_remember_as_in_training`
        self.has_state_value = True  # if not, it is always 0, and need not be computed
        learns_std = self._continuous_kind == "gaussian" and actor_outputs is None
        self.log_deviation = nn.Parameter(torch.full((components,), settings.log_std_init)) if learns_std else None
        self.helpers = nn.ModuleDict()  # networks that an algorithm trains beside the policy, each with its optimizer

        # Scales that training keeps. Playing does not use them.
        self.return_moments = RunningMeanStd(prior=1, window=2000)
        self.advantage_moments = RunningMeanStd(window=100)
        self.reward_moments = RunningMeanStd(window=2000)  # of the sizes of the rewards that are not 0
        self.footprint = self.encoders.footprint + sum(joint_sizes) + 10 * self.core.size + head_inputs + usual_outputs

    def initialize(self) -> None:
        """Draw starting weights from torch's generator. Helpers and a user's encoder drew theirs when built."""
        if not self._is_orthogonal:
            return
        for name, parameter in self.named_parameters():
            if network_of(name) or is_users(name):
                continue
            if "bias" in name:
                nn.init.zeros_(parameter)
            elif parameter.dim() > 1 and self.encoders.is_classic:
                _initialize_classic(name, parameter)
            elif parameter.dim() > 1 and "weight" in name:
                nn.init.orthogonal_(parameter, GAINS.get(name.split(".")[0], 1.0))
        for module in self.encoders.children():
            if isinstance(module, VectorEncoder):
                module.spread_a_single_input()

    def for_training(self) -> None:
        """The last step of building one that a worker trains. Its actions then fit `rollouts.held_actions`."""
        if self.repeat:
            self.chooses_repeats = True
            self.skipped_steps = 0  # the environments skip them
            self._discrete_sizes = [*self._discrete_sizes, 2]

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.core.state_size + bool(self.skipped_steps), dtype=torch.float32)

    def forward(
        self, observations: Sequence[Tensor], state: Tensor, first: Tensor
    ) -> tuple[Distribution, Tensor, Tensor]:
        """One [T, B, ...] tensor for each part, state [B, S], first [T, B] -> distribution, value [T, B], state.

        `first` marks the steps that begin an episode: the state is cleared before them.
        """
        parameters, values, state = self.heads(observations, state, first)
        return self.distribution(parameters), self.value(parameters, values), state

    def features(self, observations: Sequence[Tensor]) -> Tensor:
        """One [T, B, ...] tensor for each part -> what the LSTM reads, [T, B, feature_size], on the policy's device."""
        device = self.actor.weight.device
        features: Tensor = self.encoders([part.to(device).flatten(0, 1) for part in observations])
        features = features.unflatten(0, observations[0].shape[:2])
        for layer in self.joint:
            with precision.full():
                features = self._activation(layer(features))
        return features

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        """Like `forward`, but gives the actor's and the critic's raw outputs, each [T, B, outputs]."""
        device = self.actor.weight.device
        observations = [part.to(device) for part in observations]
        state = state.to(device)
        first = first.to(device)
        features = core_inputs = self.features(observations)
        with precision.full():
            if self._memory_inputs:
                core_inputs = cast(Encoders, self.encoders).entries(observations, self._memory_inputs)
            remember = self._remember_as_in_training if self.skipped_steps else self._remember
            head_inputs, state = remember(core_inputs, features, state, first)
            parameters = self.action_parameters(head_inputs)
            values = self.critic(head_inputs) if self.critic else torch.zeros(*first.shape, 1)
        return parameters.cpu(), values.cpu(), state.cpu()

    def _remember(self, inputs: Tensor, features: Tensor, state: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """Run the core on its `inputs`. Returns what the heads read [T, B, ...], and the next state."""
        outputs, state = self.core(inputs, state, first)
        if self.encoders.is_classic:
            return outputs, state
        return torch.cat((outputs, features), -1) if self.core.size else features, state

    def _remember_as_in_training(
        self, inputs: Tensor, features: Tensor, state: Tensor, first: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Like `_remember`, but the steps through which training would hold an action leave the memory as it was.

        The core would otherwise run faster than it has ever done. The state's last entry counts those steps down.
        """
        memory, to_skip = state[:, :-1], state[:, -1:]
        steps = []
        for t, starts in enumerate(first.split(1)):
            head_inputs, next_memory = self._remember(inputs[t : t + 1], features[t : t + 1], memory, starts)
            holds = cast(nn.Linear, self.repeat)(head_inputs[0]).argmax(-1, keepdim=True)
            is_skipped = (to_skip > 0) & ~starts.T
            memory = torch.where(is_skipped, memory, next_memory)
            to_skip = torch.where(is_skipped, to_skip - 1, holds * self.skipped_steps)
            steps.append(head_inputs)
        return torch.cat(steps), torch.cat((memory, to_skip), 1)

    def action_parameters(self, head_inputs: Tensor) -> Tensor:
        """Those of `distribution`: the actor's outputs, and then any learned log standard deviations."""
        outputs = self.actor_outputs(head_inputs)
        if self.log_deviation is None:
            return outputs
        return torch.cat((outputs, self.log_deviation.clamp(-5, 2).expand(*outputs.shape[:-1], -1)), -1)

    def actor_outputs(self, head_inputs: Tensor) -> Tensor:
        outputs: Tensor = self.actor(head_inputs)
        return torch.cat((outputs, self.repeat(head_inputs)), -1) if self.repeat and self.chooses_repeats else outputs

    def distribution(self, parameters: Tensor) -> Distribution:
        if self._continuous_kind is None:
            return Categorical(parameters, self._discrete_sizes)
        continuous = Gaussian if self._continuous_kind == "gaussian" else Beta
        return Mixed(parameters, self._discrete_sizes, continuous) if self._discrete_sizes else continuous(parameters)

    def value(self, parameters: Tensor, values: Tensor) -> Tensor:
        return values.squeeze(-1)

    def on_batch(self, observations: Sequence[Tensor]) -> Distribution:
        """The distribution at N unrelated observations, for a policy that is not recurrent."""
        count = len(observations[0])
        first = torch.ones(1, count, dtype=torch.bool)
        parameters, _, _ = self.heads([part[None] for part in observations], self.initial_state(count), first)
        return self.distribution(parameters[0])

    def explore(self, progress: float, warming_up: bool) -> None:
        """For policies whose randomness follows a schedule. This one's is learned."""

    def input_batches(self, observations: Sequence[Tensor]) -> Iterator[tuple[RunningMeanStd, Tensor]]:
        """Each of the input statistics, with the batch that it is to take in from a rollout's observations."""
        for encoders in self._all_encoders:
            yield from encoders.input_batches(observations)

    @functools.cached_property
    def _all_encoders(self) -> list[Encoders | UserEncoder]:
        """The policy's own, and its helpers'."""
        return [module for module in self.modules() if isinstance(module, Encoders | UserEncoder)]


def _initialize_classic(name: str, weight: Tensor) -> None:
    """The LSTM keeps torch's own starting weights."""
    if name.startswith("encoders"):
        nn.init.xavier_uniform_(weight, math.sqrt(2))
    elif not name.startswith("core"):
        rows = nn.functional.normalize(torch.randn(weight.shape), dim=1)
        weight.data.copy_(rows * (0.01 if name.startswith("actor") else 1.0))
