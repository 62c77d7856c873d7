"""Stores a tiny run of each kind that the installed version's archive lacks, with the actions that it plays.

    python -m stored.make_runs 2

Run it from the tests folder, with the last release that writes that format installed. Stored runs are never replaced.
"""

import json
import os
import pkgutil
import shutil
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

import skills

TINY = {"progress": False, "gif_seconds": 0, "eval_episodes": 3, "eval_every": 10_000}
SMALL = TINY | {"edge.arrivals": 2}
for learner in ("worker", "shared", "flat"):
    SMALL |= {f"{learner}.hidden": "8", f"{learner}.capacity": 100}
HALL = SMALL | {"abstraction": "graph.worlds:thirds"}
GATES = SMALL | {"adapter": "graph.worlds:GatesAdapter", "preset": "long", "workers": 1, "edge.still_steps": 10}
FLAT = TINY | {"hidden": "8"}
ROOM = "discovery.discovery_probes:Room"
# Each kind's function, its arguments, and its settings.
KINDS = {
    "explore": ("explore", ["graph.worlds:hall"], HALL | {"steps": 4000}),
    "long": ("explore", ["graph.worlds:gates"], GATES | {"steps": 4000}),
    "pilot": (
        "explore",
        ["graph.worlds:smooth_hall"],
        HALL | {"steps": 1000, "pilot.hidden": "8", "pilot.rollout": 200},
    ),
    "no-restore": ("explore", ["graph.worlds:hall"], HALL | {"steps": 3000, "restore": False}),
    "paper": ("explore", ["graph.worlds:hall"], HALL | {"steps": 3000, "preset": "paper", "edge.window": 10}),
    "overlap": ("explore", ["graph.worlds:gates"], GATES | {"steps": 4000, "workers": 2}),
    "image": (
        "explore",
        ["graph.worlds:painted_hall"],
        SMALL | {"steps": 300, "abstraction": "pixels:4,16", "worker.hidden": "2", "shared.hidden": "2", "stack": 1},
    ),
    "transfer": ("transfer", ["explore", "graph.worlds:right_end_without_key"], {"steps": 1000, "progress": False}),
    "ppo": ("train", ["ppo", "CartPole-v1"], FLAT | {"steps": 300, "rollout": 16}),
    "sac": ("train", ["sac", "Pendulum-v1"], FLAT | {"steps": 150, "warmup": 100}),
    "td3": ("train", ["td3", "Pendulum-v1"], FLAT | {"steps": 150, "warmup": 100}),
    "dqn": ("train", ["dqn", "CartPole-v1"], FLAT | {"steps": 300, "warmup": 100}),
    "diayn": ("discover", ["diayn", "CartPole-v1"], FLAT | {"steps": 300, "skills": 2}),
    "metra": ("discover", ["metra", "graph.worlds:hall"], FLAT | {"steps": 300, "skills": 2}),
    "over": ("train", ["ppo", "CartPole-v1"], FLAT | {"steps": 600, "rollout": 8, "over": "diayn"}),
    "searching-skills": ("explore", ["graph.worlds:hall"], HALL | {"steps": 2000, "explorer": "metra"}),
    "auto": ("explore", ["graph.worlds:hall"], SMALL | {"steps": 4000, "abstraction": "auto"}),
    "per-edge": ("explore", ["graph.worlds:hall"], HALL | {"steps": 3000, "edge_workers": "dqn"}),
    "ppo-form": ("discover", ["metra", "Pendulum-v1"], FLAT | {"steps": 900, "form": "ppo", "ppo.rollout": 200}),
    "rnd": ("train", ["dqn", "CartPole-v1"], FLAT | {"steps": 300, "warmup": 100, "bonus": "rnd"}),
    "her": ("train", ["dqn", "control.control_probes:bits"], FLAT | {"steps": 300, "warmup": 100, "her": True}),
    "encoder": (
        "train",
        ["ppo", "control.control_probes:Sign"],
        FLAT | {"steps": 64, "rollout": 4, "encoder": "control.control_probes:Product"},
    ),
    "compass": ("discover", ["metra", ROOM], FLAT | {"steps": 600, "skills": 4, "ppo.rollout": 200}),
    "guided": ("train", ["ppo", ROOM], FLAT | {"steps": 336, "rollout": 4, "hold": 2, "over": "compass"}),
}


def first_actions(run):
    """Up to 40 of them, from the reset with seed 0."""
    name = json.loads(Path(run, "config.json").read_text())["env"]
    policy = skills.load(run)
    env = policy.wrap(pkgutil.resolve_name(name)() if ":" in name else gym.make(name))
    obs, info = env.reset(seed=0)
    policy.reset(skill=1) if hasattr(policy, "num_skills") else policy.reset()
    actions, over = [], False
    while not over and len(actions) < 40:
        actions.append(policy.act(obs, info))
        obs, _, terminated, truncated, info = env.step(actions[-1])
        over = terminated or truncated
    return np.array(actions).tolist()


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"format-{sys.argv[1]}.zip").resolve()
    sys.path.insert(0, os.getcwd())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        if archive.exists():
            shutil.unpack_archive(archive)
        for kind, (function, arguments, settings) in KINDS.items():
            if not Path(kind).exists():
                getattr(skills, function)(*arguments, out=kind, **settings)
                shutil.rmtree(Path(kind, "tensorboard"))  # Its files' names hold the machine's.
            assert json.loads(Path(kind, "run.json").read_text())["format"] == int(sys.argv[1])
        Path("actions.json").write_text(json.dumps({kind: first_actions(kind) for kind in KINDS}))
        shutil.make_archive(str(archive.with_suffix("")), "zip")
