"""Everything that touches the outside: environments, processes, run folders and the training loop."""
