"""Finds pictures and rows that are copies. Hashes and landmarks only shortlist; pixels confirm."""
