"""The README and the results compare with every published score, those that beat ours too."""

from pathlib import Path

import gymnasium as gym
import pytest

from skills.envs.atari_games import MontezumaRevenge, Pitfall, PrivateEye, Rooms
from skills.methods.adapters import installed_adapter

ROOT = Path(__file__).parents[1]
PUBLISHED = {
    "Average human †": ["4,753", "6,464", "69,571"],
    "Liu et al. (2020), final": ["12,500 to 14,500", "8,840 to 35,000", "41,849"],
    "Liu et al. (2020), at 10M frames": ["100 to 239", "0", "3,134"],
    "Go-Explore (2019), no domain knowledge": ["Over 43,000", "No reward", ""],
    "Go-Explore (2019), hand-written cells": ["Over 650,000", "Almost 60,000", ""],
    "Go-Explore (2021), no domain knowledge †": ["43,791", "6,954", "95,756"],
    "Agent57 †": ["9,352", "18,756", "79,716"],
    "RND †": ["8,152", "\N{MINUS SIGN}3", "8,666"],
}


def rows_of(page):
    lines = (ROOT / page).read_text("utf-8").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")]
    return {name: cells for name, *cells in rows}


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_each_published_row_has_its_scores_and_its_protocol(page):
    rows = rows_of(page)
    assert {source: rows[source][:3] for source in PUBLISHED} == PUBLISHED
    assert all(rows[source][3] for source in PUBLISHED)
    assert "those that a restore skips, and ours do not" in rows["Liu et al. (2020), at 10M frames"][3]


@pytest.mark.parametrize(
    ("page", "task", "inputs"),
    [
        ("README.md", "Private Eye, sticky 0.25", ["RAM", "hazard", "10 of 18 actions"]),
        ("README.md", "An ant in a U-maze", ["cells", "flip"]),
        ("docs/results.md", "`montezuma-10m`", ["RAM", "hazards", "early death", "8 actions"]),
        ("docs/results.md", "`obstructed`", ["Grid", "mask", "boxes"]),
        ("docs/results.md", "`doorkey-unseen`", ["Grid", "mask", "useless key"]),
    ],
)
def test_privileged_inputs_stand_beside_the_score(page, task, inputs):
    assert [name for name in inputs if name not in rows_of(page)[task][-1]] == []


@pytest.mark.parametrize("game", [MontezumaRevenge, Pitfall, PrivateEye])
def test_a_game_adapter_states_what_it_supplies(game):
    assert f"a cut set of {len(game.moves)} actions" in game.privileged
    assert ("early signs of death" in game.privileged) == (game.dying is not Rooms.dying)
    assert "hazard" in game.privileged


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ("FrozenLake-v1", "the map's shape"),
        ("gymnasium_robotics:PointMaze_UMaze-v3", "the maze's cells"),
        ("gymnasium_robotics:AntMaze_UMaze-v5", "cells, the ant's own axes, and a flip as a death"),
    ],
)
def test_the_other_adapters_state_it_too(env, words):
    if "Maze" in env:
        pytest.importorskip("gymnasium_robotics")
    assert installed_adapter(gym.make(env), False).privileged.endswith(words)


@pytest.mark.parametrize(("fixed_layout", "own"), [(True, "box in hand"), (False, "key fits")])
def test_both_minigrid_adapters_state_the_mask_and_their_own_input(fixed_layout, own):
    stated = installed_adapter(gym.make("minigrid:MiniGrid-Empty-5x5-v0"), fixed_layout).privileged
    assert [words for words in ("whole grid", "action mask", own) if words not in stated] == []
