"""Grows a skill graph in rounds. Results are applied in a fixed order, so a seed and the processes fix the run."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from skills.graph.flat.part import FlatWorker
from skills.graph.interfaces import Context, Explorer, GraphBuilder, Manager, Part, Workers
from skills.graph.messages import FlatPlay, Request, Sync
from skills.graph.model import merging, rewards
from skills.graph.model.edge import Status
from skills.graph.refining.refiner import Refiner

_STEP_METRICS = {"search": "steps/search", "practice": "steps/practice", "trial": "steps/walk", "flat": "steps/flat"}


class GraphLoop:
    def __init__(self, context: Context, explorer: Explorer, builder: GraphBuilder, manager: Manager, workers: Workers):
        self.context, self.graph = context, context.graph
        context.explorer, context.builder, context.manager, context.workers = explorer, builder, manager, workers
        self.parts: dict[str, Part] = {"builder": builder, "explorer": explorer, "workers": workers, "manager": manager}
        self.flat = self.parts["flat"] = FlatWorker()
        self._refiner = self.parts["refiner"] = Refiner(context.auto)
        for part in self.parts.values():
            part._attach(context)
        for part in self.parts.values():
            part.setup()
        self.spent: Counter[str] = Counter()

    @property
    def steps(self) -> int:
        return self.spent.total()

    def run_round(self, total: int, budget: int) -> dict[str, float]:
        """Takes at most `budget` of the run's `total` steps, and returns the round's metrics."""
        context, spent = self.context, self.steps
        explorer, builder, manager, workers = context.explorer, context.builder, context.manager, context.workers
        self.graph.now = spent
        if rekey := self._refiner.refine():
            self._rekey(rekey)
        requests = builder.requests(spent, total) or self.flat.requests(spent, total)
        requests = requests or manager.requests(spent, total) or explorer.select(1)
        for request, result in context.actors.run(requests, map(self._length, requests), self._sync(), budget):
            self.graph.now = self.steps
            self.spent[request.purpose] += result.steps
            found = builder.observe(request, result)
            workers._learn_from(request, result)
            explorer.observe(request, result)
            for cell in found:
                explorer._add(cell)
            self.flat.observe(request, result)
            self._refiner.observe(result)
            if request.purpose != "flat":
                manager.observe(request, result)
        return {
            f"worker/{name}": value for name, value in (workers.update() | self.flat.update()).items()
        } | self._metrics()

    def counts(self) -> dict[str, int]:
        graph = self.graph
        statuses = Counter(edge.status for edge in graph.assigned)
        reliable = [edge.current.worker for edge in graph.assigned if edge.current and edge.status is Status.RELIABLE]
        return {
            "graph/nodes": len(graph.cells),
            "graph/edges": len(graph.edges),
            **{f"graph/{status}": statuses[status] for status in Status},
            **{f"workers/{name}": count for name, count in self.context.workers._counts().items()},
            "workers/reuses": len(reliable) - len(set(reliable)),
            **{name: self.spent[purpose] for purpose, name in _STEP_METRICS.items()},
        }

    def _rekey(self, rekey: merging.Rekey) -> None:
        merging.merge_graph(self.graph, rekey)
        self.context.planner.forget()
        for part in self.parts.values():
            part._rekey(rekey)
        for part in self.parts.values():
            part._resume()

    def _length(self, request: Request) -> float:
        return min(request.most, 200) if isinstance(request, FlatPlay) else self.context.manager._length(request)

    def _metrics(self) -> dict[str, float]:
        best = self.graph.best_found
        metrics = {name: float(count) for name, count in self.counts().items()}
        return metrics if best is None else {"search/best_found": best} | metrics

    def _sync(self) -> Sync:
        context = self.context
        sync, context.sync = context.sync, Sync()
        sync.parameters, sync.time_penalty = context.workers._changes(), context.builder._time_penalty
        sync.traces = context.workers._traces or self.flat.active or bool(context.auto)
        sync.exploration = context.explorer.policy()
        return sync

    def state_dict(self) -> dict[str, Any]:
        return {
            "graph": self.graph.state_dict(),
            "planner": self.context.planner.state_dict(),
            **{name: part.state_dict() for name, part in self.parts.items()},
            "rng": self.context.rng.bit_generator.state,
            "spent": dict(self.spent),
            "rebuilding_steps": self.context.actors.rebuilding_steps,
        }

    def load_state_dict(self, state: dict[str, Any], new_reward: rewards.Reward | None = None) -> None:
        """With a `new_reward`, the run goes on as if its graph had been grown for that at no cost."""
        context = self.context
        self.graph.load_state_dict(state["graph"])
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
        if new_reward:
            rewards.relabel(self.graph, new_reward)
            for part in self.parts.values():
                part.forget_rewards(new_reward)
        else:
            context.planner.load_state_dict(state["planner"])
            self.spent, context.actors.rebuilding_steps = Counter(state["spent"]), state["rebuilding_steps"]
        fresh = np.random.default_rng(context.seed).bit_generator.state
        context.rng.bit_generator.state = fresh if new_reward else state["rng"]
        for part in self.parts.values():
            part._resume()
