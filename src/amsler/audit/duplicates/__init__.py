"""Finds duplicate scans and table rows. For scans, hashes and landmarks propose pairs, and pixels confirm them."""
