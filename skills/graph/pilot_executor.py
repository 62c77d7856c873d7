"""The policy of a graph with continuous actions: the same edges and plan, flown by one pilot."""

from __future__ import annotations

import contextlib
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.actions import ActionCodec
from skills.core.errors import InputError
from skills.graph import directions
from skills.graph.attempt import Attempt, Order, Rules
from skills.graph.config import GraphConfig
from skills.graph.executor import Executor
from skills.graph.guide import Guide
from skills.graph.network import Steering, Weights
from skills.graph.nodes import Node
from skills.graph.perception import Senses


class PilotExecutor(Executor):
    """If the episode names a goal, it plans to that goal's node, and makes for the goal itself from there."""

    def __init__(self, state: dict[str, Any], senses: Senses, rules: Rules, config: GraphConfig):
        self._steering = Steering(config.pilot.hidden, rules.controls, Weights(*state["weights"][0]))
        self._limit = config.pilot.limit
        super().__init__(state, senses, rules, config)

    def wrap(self, env: gym.Env) -> gym.Env:
        self._codec = ActionCodec(env.action_space)
        if self._codec.counts or self._codec.size != self._rules.controls:
            raise InputError(
                f"This policy learned {self._rules.controls} continuous actions, and the environment has "
                f"{env.action_space}. Give it the environment that it was trained on."
            )
        return super().wrap(env)

    def reset(self) -> None:
        super().reset()
        self._destination: tuple[Node, tuple[float, ...]] | None = None
        self._noise = np.random.default_rng(0)

    def act(self, obs: Any, info: dict[str, Any]) -> Any:
        view = self._observe(info)
        assert self._perception is not None
        if not self._goals and (named := self._perception.destination(obs, info)) != self._destination:
            self._destination, self._attempt, orders = named, None, []
            with contextlib.suppress(InputError):  # With no route, it makes straight for the goal.
                orders = directions.toward(self.graph, self._state["skills"], named and named[0])
            self._guide = Guide(orders)
        if self._attempt is None and view.node not in self._goals and (order := self._order_for(view.node)):
            self._attempt = Attempt(order, self._rules)
        action = np.zeros(self._rules.controls)
        if self._attempt:
            action = self._steering(self._attempt.inputs(view.features, -1))
        if self._timeouts or not (self._attempt or self._goals):  # It is stuck, or has no plan.
            action = action + self._steering.spread * self._noise.standard_normal(len(action))
        return self._codec.decode(action[None])[0]

    def _order_for(self, node: Node) -> Order | None:
        if self._destination and (node == self._destination[0] or not self._guide.orders):
            return Order(node, None, 0, self._limit, (), point=self._destination[1])
        return super()._order_for(node)
