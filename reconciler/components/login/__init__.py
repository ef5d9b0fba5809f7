"""The pods that users reach by ssh."""
