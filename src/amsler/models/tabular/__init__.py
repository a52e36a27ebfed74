"""Models of measurements, and of any other matrix of features."""
