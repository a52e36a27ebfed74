"""From files to a Cohort and its splits."""
