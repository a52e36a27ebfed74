"""Models of scans. They reach torch through `nets`, and only when they run."""
