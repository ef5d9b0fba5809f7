"""slurmdbd, its database, the accounts and QoS declared in Git, and the REST API."""
