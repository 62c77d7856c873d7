"""Where METRA's skills pay on an ant: under a controller, and in search of a larger maze than they were learned in.

    pip install ".[mujoco]"
    python experiments/ant_skills.py [TRIAL ...] [--seeds 0 1 2] [--runs DIR]

The skills take 3M steps in the U-maze, so there the flat controllers get those and the controller's 1M. Each of those
runs takes most of an hour. A run that is already in DIR is resumed if need be, and scored.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from result_files import RESULTS
from scores_graph import TASKS, Task, discovered, maze, measure, score_tasks

DISCOVERY, CONTROL = 3_000_000, 1_000_000
U_MAZE = TASKS["antmaze"]
# The medium maze of D4RL (Fu et al., 2020), from one corner to the other.
LARGER = maze(U_MAZE.env, 300_000, 1500, "######## #r.##..# #..#...# ##...### #..#...# #.#..#.# #...#.g# ########", 20)
FLAT = U_MAZE._replace(steps=DISCOVERY + CONTROL)
# Each trial's task, and its method in scores_graph.py.
TRIALS = {
    "over-skills": (U_MAZE._replace(steps=CONTROL), "ppo"),
    "flat-ppo": (FLAT, "ppo"),
    "flat-rnd": (FLAT, "ppo-rnd"),
    "flat-sac": (FLAT, "sac-sparing"),
    "search-by-skills": (LARGER, "graph"),
    "search-at-random": (LARGER._replace(graph={"explorer": "counts"}), "graph"),
    "search-by-goals": (LARGER, "graph"),
}


def score(name: str, task: Task, _: str, seed: int, folder: Path) -> dict[str, Any]:
    planned, method = TRIALS[name]
    if name.endswith("skills"):
        quick = {"skills": 2, "eval_episodes": 2, "steps": task.steps}
        settings = {"skills": 16, "steps": DISCOVERY} if task.steps == planned.steps else quick
        base = discovered("metra", U_MAZE, folder / f"metra-ant-{seed}", gif_seconds=0, seed=seed, **settings)
        task = task._replace(conditions=task.conditions | {"explorer" if method == "graph" else "over": str(base)})
    return measure(name, task, method, seed, folder)


if __name__ == "__main__":
    tasks = {name: task for name, (task, _) in TRIALS.items()}
    score_tasks(__doc__, tasks, (), RESULTS / "ant_skills.json", list(tasks), score=score)
