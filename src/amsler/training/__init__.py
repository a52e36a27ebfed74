"""Splits a cohort, and fits, calibrates and cross-validates models on it."""
