"""People declared in Git log in with ssh, and have the same ids everywhere."""
