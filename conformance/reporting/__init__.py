"""The outcome of a run, as JSON, JUnit and a web page."""
