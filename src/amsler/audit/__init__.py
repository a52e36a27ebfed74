"""A file a check. Each returns Findings, and one verdict is drawn from them."""
