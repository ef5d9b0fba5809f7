"""A broken file leaves the old config running, and you are told its line."""
