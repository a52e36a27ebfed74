"""Checks of the data and of a model's predictions. Each check returns findings, and one verdict is drawn from them."""
