import math

import numpy as np
import pytest
from report.graphs import diamond, edge, node

from skills.report.atlas import Atlas
from skills.report.layouts import layouts


def test_areas_are_tiled_by_number_and_nodes_in_one_place_are_drawn_apart():
    nodes = [
        ("a", node("a", starts=1, area="room 10", x=0.5, y=0.5)),
        ("b", node("b", area="room 2", x=0.25, y=1.0)),
        ("b with key", node("b with key", area="room 2", x=0.25, y=1.0)),
        ("nowhere", node("nowhere")),
    ]
    maps = {"room 2": np.zeros((10, 20, 3)), "room 10": None}
    atlas = Atlas({"nodes": nodes, "edges": [("a", "nowhere", edge())], "maps": maps}, {}, 0)
    name, (a, b, keyed, nowhere), tiles = layouts(atlas, route=[2])[0]
    assert (name, tiles) == ("map", {"room 2": (0, 0, 1, 0.5), "room 10": (1.1, 0, 1, 1)})
    assert [*a, *keyed] == pytest.approx([1.6, 0.5, 0.25, 0.5])  # The route's node has the place itself.
    assert 0 < math.dist(b, keyed) < 0.5
    assert 0 < math.dist(a, nowhere) < 0.5


def test_without_a_map_numbers_in_the_key_are_a_position():
    nodes = [((3, 4, "key"), node("a", starts=1)), (("<goal>", (5, 4, "")), node("b"))]
    assert layouts(Atlas({"nodes": nodes, "edges": []}, {}, 0), [])[0].points == [(3, 4), (5, 4)]


def test_any_other_graph_is_laid_out_by_depth():
    ((name, (a, b, c, d, e), _),) = layouts(Atlas(diamond(), {}, 0), [])
    assert name == "depth"
    assert a[0] < b[0] == c[0] < d[0] < e[0]
    assert b[1] == -c[1] != 0
