"""slurmdbd, its database, and the accounts and QoS in it."""
