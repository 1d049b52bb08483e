"""Changes to a model's graph, made as it loads."""
