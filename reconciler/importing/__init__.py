"""Making a spec from what a user already has. Nothing here writes a file or asks Kubernetes."""
