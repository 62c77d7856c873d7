"""A row of rooms that repeat three hazards: steps to solve it against its length, and what each part is worth there.

python experiments/rooms.py [--quick] [--seeds 0 1 2] [--studies length ablation]
"""

from __future__ import annotations

import itertools
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from result_files import MEDIA, RESULTS, make_parser, read_runs, save_runs

import skills

WIDTH, FLIGHT, PHASES = 14, 4, 10
LENGTHS, MOST_STEPS, SOLVED = (4, 8, 16, 32), 150_000, 0.9
WORKERS = {"shared": "One shared DQN", "dqn": "A DQN for each edge"}
ABLATIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "sharing": {"edge_workers": "dqn"},
    "own DQNs": {"shared.patience": 10**9},
    "advantage learning": {"shared.advantage": 0},
    "prioritized replay": {"shared.priority_alpha": 0},
    "weight averaging": {"shared.averaging": 0},
    "weight decay": {"shared.weight_decay": 0},
    "shortcuts and bridges": {"edge.max_degree": 1, "edge.bridge_steps": 0},
}


class Rooms(gym.Env):
    """A hole is hopped over, a flame is waited out, and a wheel that rolls to and fro is hopped at the right time."""

    action_space = gym.spaces.Discrete(4)  # Wait, step right, step back, hop.

    def __init__(self, count: int):
        self.layout = np.random.default_rng(count).integers((0, 5), (3, 9), (count + 1, 2)).tolist()
        self.observation_space = gym.spaces.MultiDiscrete([count + 1, WIDTH, FLIGHT, 3, WIDTH, PHASES])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.place, self.flight, self.phase = 0, 0, int(self.np_random.integers(PHASES))
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.place = max(0, self.place + (1 if self.flight else (0, 1, -1, 1)[action]))
        self.flight = self.flight - 1 if self.flight else (FLIGHT - 1) * (action == 3)
        self.phase = (self.phase + 1) % PHASES
        room, x, _, kind, hazard, _ = obs = self._observe()
        dead = x == hazard and (self.phase < 4 if kind == 1 else not self.flight)
        won = room == len(self.layout) - 1
        return obs, float(won), bool(won or dead), False, {}

    def _observe(self) -> np.ndarray:
        room, x = divmod(self.place, WIDTH)
        kind, hazard = self.layout[room]
        hazard += (kind == 2) * min(self.phase, PHASES - self.phase) // 2
        return np.array([room, x, self.flight, kind, hazard, self.phase])


def rooms(count: int) -> gym.Env:
    return gym.wrappers.TimeLimit(Rooms(count), 60 * count)


def node(obs: np.ndarray, info: dict[str, Any]) -> tuple[int, int]:
    return int(obs[0]), int(obs[1]) // 5


def measure(count: int, seed: int, steps: int, settings: dict[str, Any]) -> dict[str, Any]:
    settings = settings | {"sticky": 0.1, "progress": False, "gif_seconds": 0, "env_kwargs": {"count": count}}
    with tempfile.TemporaryDirectory() as run:
        spent = [0]
        skills.explore(
            rooms,
            abstraction=node,
            out=run,
            seed=seed,
            steps=steps,
            callback=lambda now: spent.append(now.steps),
            **settings,
        )
        success = skills.evaluate(run, episodes=min(200, steps // 100), seed=1, env=rooms, abstraction=node)["mean"]
    return {"rooms": count, "seed": seed, "steps": spent[-1], "success": success}


def draw(runs: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for colour, (workers, label) in enumerate(WORKERS.items()):
        points = np.array([(run["rooms"], run["steps"] / 1000) for run in runs if run["variant"] == workers])
        counts = np.unique(points[:, 0])
        axes.plot(counts, [np.median(points[points[:, 0] == n, 1]) for n in counts], f"C{colour}", label=label)
        axes.plot(*points.T, f"C{colour}{'ox'[colour]}", markersize=4)
    axes.axhline(MOST_STEPS / 1000, color="0.6", linestyle=":", label="Not solved within the budget")
    axes.set(xlabel="rooms", ylabel=f"thousand steps to {SOLVED:.0%} success", xticks=LENGTHS, ylim=(0, None))
    axes.legend(loc="upper right", bbox_to_anchor=(1, 0.9))
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--studies", nargs="+", choices=("length", "ablation"), default=["length", "ablation"])
    options, results = parser.parse_args(), RESULTS / "rooms.json"
    until_solved = {"stop_at": SOLVED, "eval_every": 5000, "eval_episodes": 20, "eval_share": 0.5}
    studies = {
        "length": [(own, n, MOST_STEPS, until_solved | {"edge_workers": own}) for n in LENGTHS for own in WORKERS],
        "ablation": [(f"without {part}", 10, 30_000, settings) for part, settings in ABLATIONS.items()],
    }
    jobs = [job for study in options.studies for job in itertools.product(options.seeds, studies[study])]
    for seed, (variant, count, steps, settings) in jobs[: options.quick or None]:
        run = {"variant": variant} | measure(count, seed, 300 if options.quick else steps, settings)
        print(*(f"{key}={value}" for key, value in run.items()), flush=True)
        if not options.quick:
            save_runs(results, [run], ("variant", "rooms", "seed"))
    if "length" in options.studies and not options.quick:
        draw(read_runs(results), MEDIA / "rooms.png")


if __name__ == "__main__":
    main()
