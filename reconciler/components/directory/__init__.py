"""Users, groups and ssh keys from LDAP or SCIM. sync/directory.py says how they reach a cluster."""
