"""The steps in order, and the run folder."""
