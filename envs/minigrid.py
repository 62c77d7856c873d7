"""MiniGrid on one layout. Nodes and worker inputs come from the full grid and the agent's pose, not its own view."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.adapter import Adapter

Cell = tuple[int, int]
Node = tuple[Any, ...]

_AREA = 5  # The longest side of an area, in cells.
_ITEMS = ("key", "ball", "box")
_KINDS = {"wall": 0, "lava": 1, "goal": 2, "key": 3, "ball": 4, "box": 5, "door": 6, "open door": 7}
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))
_NEARBY = ((1, 0), (0, -1), (0, 1), (-1, 0), (2, 0), (1, -1), (1, 1))  # As (ahead, to the right).


class MiniGrid(Adapter):
    """A node is (x, y, carried, unlocked, opened, taken).

    x and y name an area: a doorway, or a connected part of a room, at most 5 cells a side. The last three are bit
    masks: the doors that have been unlocked, the boxes that have been opened, and the items that have left their place.
    """

    privileged = "the whole grid, the agent's pose, an action mask, and what the box in hand holds"
    has_layouts = True
    fixed_layout: bool | None = True

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        return any(base.__name__ == "MiniGridEnv" for base in type(env.unwrapped).__mro__)

    def begin_episode(self) -> None:
        game = self.unwrapped
        self._width = game.width
        placed = [(slot, thing) for slot, thing in enumerate(game.grid.grid) if thing is not None]
        roaming = getattr(game, "obstacles", [])
        self._doors = [(slot, thing) for slot, thing in placed if thing.type == "door"]
        self._locks = [(slot, door) for slot, door in self._doors if door.is_locked]
        self._items = [(slot, thing) for slot, thing in placed if thing.type in _ITEMS and thing not in roaming]
        self._movable = [thing for _, thing in placed if thing.type in _ITEMS]
        self._movable += [box.contains for box in self._movable if box.contains is not None]
        self._fixed = [None if thing in self._movable else thing for thing in game.grid.grid]
        self._study_layout()

    def abstract(self, obs: Any, info: dict[str, Any]) -> Node:
        game = self.unwrapped
        cells, held = game.grid.grid, game.carrying
        unlocked = sum(1 << bit for bit, (_, door) in enumerate(self._locks) if not door.is_locked)
        opened = taken = 0
        for bit, (slot, item) in enumerate(self._items):
            if cells[slot] is not item:
                if item.contains is not None and cells[slot] is item.contains:
                    opened |= 1 << bit
                else:
                    taken |= 1 << bit
        cell = int(game.agent_pos[0]), int(game.agent_pos[1])
        carried = f"{held.color} {held.type}" if held else ""
        if held and held.contains:  # Boxes look alike, and it matters which one is in hand.
            carried += f" with {held.contains.color} {held.contains.type}"
        return (*self._areas.get(cell, cell), carried, unlocked, opened, taken)

    def region(self, node: Node) -> Node:
        # Only this room's doors and items count, or search would try every combination of what it did elsewhere.
        x, y, carried, unlocked, opened, taken = node
        room = self._rooms.get((x, y), {(x, y)})
        near = {(cx + dx, cy + dy) for cx, cy in room for dx, dy in ((0, 0), *HEADINGS)}
        locks, items = (
            sum(1 << bit for bit, (slot, _) in enumerate(things) if divmod(slot, self._width)[::-1] in near)
            for things in (self._locks, self._items)
        )
        return x, y, carried, unlocked & locks, opened & items, taken & items

    def name(self, node: Node) -> str:
        x, y, carried, *masks = node
        counts = zip(map(int.bit_count, masks), ("unlocked", "opened", "taken"), strict=True)
        parts = [f"({x}, {y})", carried, *(f"{count} {what}" for count, what in counts if count)]
        return ", ".join(filter(None, parts))

    def place(self, node: Node) -> tuple[str, float, float] | None:
        return "grid", (node[0] + 0.5) / self.unwrapped.width, (node[1] + 0.5) / self.unwrapped.height

    def picture(self) -> np.ndarray:
        return self.unwrapped.grid.render(24, agent_pos=(-1, -1))

    def features(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        """One-hot codes of x, y, the heading, the seven cells around the agent, and the way to this room's items."""
        game = self.unwrapped
        width, height, cells = game.width, game.height, game.grid.grid
        x, y = int(game.agent_pos[0]), int(game.agent_pos[1])
        dx, dy = HEADINGS[game.agent_dir]
        on, start = [x, width + y, width + height + game.agent_dir], width + height + 5
        on += [start - 1] * (game.carrying is not None)
        for ahead, right in _NEARBY:
            cx, cy = x + ahead * dx - right * dy, y + ahead * dy + right * dx
            thing = cells[cy * width + cx] if 0 <= cx < width and 0 <= cy < height else None
            if thing is not None and thing.type in _KINDS:
                on.append(start + _KINDS["open door" if thing.type == "door" and thing.is_open else thing.type])
            start += len(_KINDS)
        # A node does not say where an item was dropped, so a worker that needs it again has to see it.
        for cx, cy in self._rooms.get((x, y), ()):
            if (thing := cells[cy * width + cx]) is not None and thing.type in _ITEMS:
                ahead, right = (cx - x) * dx + (cy - y) * dy, (cy - y) * dx - (cx - x) * dy
                own = start + 10 * _ITEMS.index(thing.type)
                on += own + 2 + max(-2, min(2, ahead)), own + 7 + max(-2, min(2, right))
        out = np.zeros(start + 10 * len(_ITEMS), np.float32)
        out[on] = 1.0
        return out

    def action_mask(self, obs: Any, info: dict[str, Any]) -> list[bool]:
        game = self.unwrapped
        dx, dy = HEADINGS[game.agent_dir]
        ahead = game.grid.grid[(game.agent_pos[1] + dy) * game.width + game.agent_pos[0] + dx]
        if ahead is None:
            return [True, True, True, False, game.carrying is not None, False, False]
        lift = ahead.can_pickup() and game.carrying is None
        return [True, True, ahead.can_overlap(), lift, False, ahead.type in ("door", "box"), False]

    def _knows_state(self) -> bool:
        return type(self.unwrapped).__module__.startswith("minigrid.envs.") and not hasattr(self.unwrapped, "instrs")

    def snapshot(self) -> tuple[Any, ...]:
        game = self.unwrapped
        slots = {id(thing): slot for slot, thing in enumerate(game.grid.grid) if thing is not None}
        return (
            (int(game.agent_pos[0]), int(game.agent_pos[1])),
            int(game.agent_dir),
            game.step_count,
            self._movable.index(game.carrying) if game.carrying else -1,
            [slots.get(id(thing), -1) for thing in self._movable],
            [2 * door.is_locked + door.is_open for _, door in self._doors],
        )

    def restore(self, state: tuple[Any, ...]) -> None:
        game = self.unwrapped
        game.agent_pos, game.agent_dir, game.step_count, held, slots, doors = state
        game.carrying = self._movable[held] if held >= 0 else None
        game.grid.grid[:] = self._fixed
        for thing, slot in zip(self._movable, slots, strict=True):
            if slot >= 0:
                game.grid.grid[slot] = thing
                thing.cur_pos = divmod(slot, self._width)[::-1]
        for (_, door), code in zip(self._doors, doors, strict=True):
            door.is_locked, door.is_open = bool(code & 2), bool(code & 1)

    def allow_steps(self, count: int) -> None:
        game = self.unwrapped
        game.step_count = max(0, min(game.step_count, game.max_steps - count))

    def skip_observations(self) -> None:
        # Nine tenths of a step goes on the partial view. Subclasses and observation wrappers may still read it.
        layer = self.env
        while isinstance(layer, gym.Wrapper) and type(layer).__module__.startswith("gymnasium.wrappers.common"):
            layer = layer.env
        if self._knows_state() and layer is self.env.unwrapped:
            self.unwrapped.gen_obs = dict

    def _study_layout(self) -> None:
        floor = {
            divmod(slot, self._width)[::-1]
            for slot, thing in enumerate(self._fixed)
            if thing is None or thing.type in ("floor", "goal")
        }
        self._areas: dict[Cell, Cell] = {}
        self._rooms: dict[Cell, set[Cell]] = {}
        for room in _components(floor, lambda cell: None):
            for area in _components(room, _tiling(room)):
                cx, cy = (sum(values) / len(area) for values in zip(*area, strict=True))
                middle = min((abs(x - cx) + abs(y - cy), (x, y)) for x, y in area)[1]
                self._areas |= dict.fromkeys(area, middle)
            self._rooms |= dict.fromkeys(room, room)


def _tiling(room: set[Cell]) -> Callable[[Cell], Cell]:
    """Splits a room's bounding box evenly into the fewest tiles that are small enough."""
    xs, ys = zip(*room, strict=True)
    left, top, width, height = min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1
    across, down = -(-width // _AREA), -(-height // _AREA)
    return lambda cell: ((cell[0] - left) * across // width, (cell[1] - top) * down // height)


def _components(cells: set[Cell], group: Callable[[Cell], Any]) -> list[set[Cell]]:
    """The connected sets of cells, where only neighbours in one group connect."""
    unseen, found = set(cells), []
    while unseen:
        reached = [unseen.pop()]
        own = group(reached[0])
        for x, y in reached:
            for dx, dy in HEADINGS:
                if (cell := (x + dx, y + dy)) in unseen and group(cell) == own:
                    unseen.remove(cell)
                    reached.append(cell)
        found.append(set(reached))
    return found
