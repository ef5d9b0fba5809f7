"""What `helm template` makes of the user's own charts, applied in order."""
