"""One folder an area, and one file a behaviour, which holds its checks and their controls."""
