"""Plain ConfigMaps, Services and workloads, with no operator."""
