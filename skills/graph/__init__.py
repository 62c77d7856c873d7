"""The skill graph: nodes and edges, search, managers, workers, planner and executor."""
