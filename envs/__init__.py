"""One adapter for each family of environments, found through the `skills.adapters` entry points."""
