"""Transfer against learning the same reward from scratch, at equal new steps.

python experiments/transfer.py [--montezuma RUN] [--quick]
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from result_files import make_parser, write_results

import skills

Node = tuple[Any, ...]
Reward = Callable[[Node, Node], float]
QUIET: dict[str, Any] = {"progress": False, "gif_seconds": 0}

# The tasks of Liu et al. (2020), paying 1. A node is (room, x, y, airborne, level, inventory, score).
MONTEZUMA: dict[str, Reward] = {
    "take the key in room 14": lambda a, b: float(a[0] == b[0] == 14 and b[5] > a[5]),
    "enter room 8 from room 9": lambda a, b: float((a[0], b[0]) == (9, 8)),
    "remove the monster in room 13": lambda a, b: float(a[0] == b[0] == 13 and b[6] > a[6]),
}


def key_home(home: Node) -> Reward:
    """Pays for bringing the key to where episodes start. A node is (x, y, carried, ...)."""

    def done(node: Node) -> bool:
        return node[:2] == home[:2] and node[2].endswith("key")

    return lambda before, after: float(done(after) and not done(before))


def compare(task: str, reward: Reward, bases: dict[str, Path], seed: int, steps: int, episodes: int) -> dict[str, Any]:
    """The share of episodes from reset that collect the new reward, after `steps` more from each base."""
    result: dict[str, Any] = {"task": task, "seed": seed, "steps": steps}
    for name, base in bases.items():
        with tempfile.TemporaryDirectory() as run:
            skills.transfer(base, reward, out=run, seed=seed, steps=steps, progress=False)
            returns = skills.evaluate(run, episodes=episodes, seed=1, reward=reward)["returns"]
        result[name] = float(np.mean(np.array(returns) > 0))
    print(result, flush=True)
    return result


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--montezuma", type=Path, metavar="RUN", help="do its three tasks, from this run")
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        # A base of one step holds nothing, so a transfer from it learns from scratch.
        if options.montezuma:
            bases = {"transfer": options.montezuma, "scratch": Path(folder, "empty")}
            skills.explore("ALE/MontezumaRevenge-v5", out=bases["scratch"], steps=1, eval_episodes=1, **QUIET)
            results = [compare(task, reward, bases, 0, 60_000, 10) for task, reward in MONTEZUMA.items()]
        else:
            env, seeds, first, then = (
                ("Empty-5x5", 1, 300, 300) if options.quick else ("KeyCorridorS4R3", 3, 60_000, 5000)
            )
            for seed in range(seeds):
                bases = {name: Path(folder, f"{name}-{seed}") for name in ("transfer", "scratch")}
                for out, steps in zip(bases.values(), (first, 1), strict=True):
                    settings = QUIET | {"seed": seed, "layout_seed": seed, "sticky": 0.25, "steps": steps}
                    graph = skills.explore(f"MiniGrid-{env}-v0", out=out, **settings).graph
                home = next(node for node, starts in graph.nodes(data="starts") if starts)
                results.append(compare("bring the key home", key_home(home), bases, seed, then, then // 100))
    name = "transfer_montezuma.json" if options.montezuma else "transfer.json"
    write_results(name, results, options)


if __name__ == "__main__":
    main()
