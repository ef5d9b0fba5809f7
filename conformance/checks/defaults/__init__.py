"""SUNK's own defaults, with only images, sizes, storage and placement set."""
