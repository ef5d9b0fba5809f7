"""Talking to Kubernetes in plain dicts. The only importer of the kubernetes client."""
