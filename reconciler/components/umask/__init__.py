"""The umask of shells on login pods and workers."""
