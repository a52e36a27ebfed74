"""Why a model answers as it does, as plain data for the report."""
