"""Where `read_clusters` was first released. Conformance checks of users' own import it from here."""

from reconciler.state.queries import read_cluster, read_clusters

__all__ = ["read_cluster", "read_clusters"]
