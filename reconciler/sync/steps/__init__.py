"""One step a file. pipeline.py puts them in order."""
