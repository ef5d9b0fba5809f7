"""One pass for one cluster. Start at pipeline.py."""
