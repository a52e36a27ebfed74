"""Models: one protocol, one registry, a file a family."""
