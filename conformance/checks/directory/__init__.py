"""Users who come from a directory, here a real OpenLDAP beside the daemon."""
