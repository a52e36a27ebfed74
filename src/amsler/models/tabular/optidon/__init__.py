"""The OCTA study's ensemble: a subset of features, a teacher, five students and a stack."""
