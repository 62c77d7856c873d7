"""Small graphs whose edges have given records."""

from skills.abstraction import nodes
from skills.graph.config import EdgeConfig
from skills.graph.model.edge import Status
from skills.graph.model.graph import Cell, SkillGraph
from skills.graph.options import Outcome

GOAL, PIT = (nodes.GOAL, "g"), (nodes.END, "pit")


def graph_of(*edges, starts=("a",)):
    """Each edge is (source, target, reward, {landing: count}), and takes one step. No counts: it is untried."""
    graph = SkillGraph(EdgeConfig(), 0.0)
    graph.starts.update(starts)
    for source, target, reward, landings in edges:
        for node in (source, target, *landings):
            graph.add_node(Cell(node, str(node), node, 0))
        edge = graph.add_crossing(source, target, reward, 1, paid=reward > 0)
        if landings:
            edge.assign(edge.number, Status.RELIABLE)
        for landing, count in landings.items():
            ending = "arrived" if landing == target else "died" if landing == PIT else "strayed"
            edge.current.outcomes += [Outcome(ending, landing, reward * (landing == target), 1)] * count
    return graph
