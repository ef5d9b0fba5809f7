"""Seeing a change work on real workers, and keeping a bad one from more than a few of them."""
