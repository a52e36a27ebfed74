"""Results as words, tables, figures and one HTML page."""
