"""Reads the predictions that other tools write."""
