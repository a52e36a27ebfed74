"""Applies a stored model to new data. Nothing here imports `training`."""
