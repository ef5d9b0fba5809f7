"""Triggers, the work queue, leader election and HTTP."""
