"""A job that asks for a container runs in it or fails, and you are told what an image lacks."""
