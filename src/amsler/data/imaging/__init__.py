"""Folders and lists of scans, their cache, and their preprocessing."""
