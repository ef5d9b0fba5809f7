"""What a cluster has beside its controller and workers: accounting, login, REST and the optional features."""
