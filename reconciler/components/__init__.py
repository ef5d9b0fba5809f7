"""What a cluster has beside its controller and workers: accounting, login pods and the REST API."""
