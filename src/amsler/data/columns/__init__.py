"""What each column of a table is for, and what its cells mean."""
