"""The two tables at the waist, predictions and history, and the plain data computed from them."""
