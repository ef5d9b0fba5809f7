"""The conformance suite, and the lab that it runs in."""
