"""Bytes to tables and pixels: spreadsheets, image files, DICOM and vendor formats."""
