"""Staged rollout as pure decisions: how far a cluster may go, given what others have proved."""
