"""A skill graph in the formats that other tools read. Nodes are named by number, and `key` holds each one's repr."""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Callable
from typing import Any

import networkx as nx

from skills.report.atlas import Atlas, Row

_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # In XML, or on a terminal.


def printable(text: str) -> str:
    return _UNWRITABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def strict_json(value: Any) -> Any:
    """`value` with null for NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: strict_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(atlas: Atlas) -> bytes:
    """As `networkx.node_link_graph` reads it."""
    graph = {"directed": True, "multigraph": False, "graph": {}, "nodes": atlas.nodes, "edges": atlas.edges}
    return json.dumps(strict_json(graph)).encode()


def to_graphml(atlas: Atlas) -> bytes:
    graph, file = nx.DiGraph(), io.BytesIO()
    graph.add_nodes_from((node["id"], _scalars(node)) for node in atlas.nodes)
    graph.add_edges_from((edge["source"], edge["target"], _scalars(edge) | {"id": edge["id"]}) for edge in atlas.edges)
    nx.write_graphml(graph, file, infer_numeric_types=True, edge_id_from_attribute="id")
    return file.getvalue()


def to_dot(atlas: Atlas) -> bytes:
    def quoted(value: Any) -> str:
        return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'

    def listed(row: Row) -> str:
        return ", ".join(f"{quoted(name)}={quoted(value)}" for name, value in row.items())

    nodes = [f"{node['id']} [{listed(_scalars(node | {'label': node['name']}))}];" for node in atlas.nodes]
    edges = [
        f"{edge['source']} -> {edge['target']} [{listed(_scalars(edge) | {'id': edge['id']})}];" for edge in atlas.edges
    ]
    return "\n".join(["digraph skills {", *nodes, *edges, "}\n"]).encode()


def _scalars(row: Row) -> Row:
    """GraphML and DOT have no null and no lists."""
    return {
        name: value if isinstance(value, int | float) else printable(str(value))
        for name, value in row.items()
        if value is not None and name not in ("id", "source", "target")
    }


FORMATS: dict[str, Callable[[Atlas], bytes]] = {".graphml": to_graphml, ".dot": to_dot, ".json": to_json}
