import math

import numpy as np
import pytest
from report.graphs import diamond, edge, node

from skills.report.atlas import Atlas
from skills.report.layouts import layouts


def test_nodes_in_one_place_are_drawn_apart():
    nodes = [
        ("a", node("a", starts=1, area="room 10", x=0.5, y=0.5)),
        ("b", node("b", area="room 2", x=0.25, y=1.0)),
        ("b with key", node("b with key", area="room 2", x=0.25, y=1.0)),
        ("nowhere", node("nowhere")),
    ]
    maps = {"room 2": np.zeros((10, 20, 3)), "room 10": None}
    atlas = Atlas({"nodes": nodes, "edges": [("a", "nowhere", edge())], "maps": maps}, {}, 0)
    name, (a, b, keyed, nowhere), tiles = layouts(atlas, route=[2])[0]
    assert (name, tiles) == ("map", {"room 10": (0, 0, 1, 1), "room 2": (1.1, 0, 1, 0.5)})
    assert [*a, *keyed] == pytest.approx([0.5, 0.5, 1.35, 0.5])  # The route's node has the place itself.
    assert 0 < math.dist(b, keyed) < 0.5
    assert 0 < math.dist(a, nowhere) < 0.5


def test_areas_lie_on_the_side_by_which_they_are_entered():
    spots = [("hall", 0.1, 0.5), ("west", 0.9, 0.5), ("west", 0.5, 0.9), ("cellar", 0.5, 0.2), ("other west", 0.9, 0.5)]
    nodes = [(n, node(area, area=area, x=x, y=y)) for n, (area, x, y) in enumerate(spots)]
    atlas = Atlas({"nodes": nodes, "edges": [(0, 1, edge()), (3, 2, edge()), (0, 4, edge())]}, {}, 0)
    corners = {area: tile[:2] for area, tile in layouts(atlas, [])[0].tiles.items()}
    assert corners == {"hall": (0, 0), "west": (-1.1, 0), "cellar": (-1.1, 1.1), "other west": (-2.2, 0)}


def test_without_a_map_numbers_in_the_key_are_a_position():
    nodes = [((3, 4, "key"), node("a", starts=1)), (("<goal>", (5, 4, "")), node("b"))]
    assert layouts(Atlas({"nodes": nodes, "edges": []}, {}, 0), [])[0].points == [(3, 4), (5, 4)]


def test_any_other_graph_is_laid_out_by_depth():
    ((name, (a, b, c, d, e), _),) = layouts(Atlas(diamond(), {}, 0), [])
    assert name == "depth"
    assert a[0] < b[0] == c[0] < d[0] < e[0]
    assert b[1] == -c[1] != 0
