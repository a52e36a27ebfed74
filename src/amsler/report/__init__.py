"""Results as words, tables, figures and one HTML page."""

# Written beside the report
METHODS = "methods.txt"
MODEL_CARD = "model-card.txt"
