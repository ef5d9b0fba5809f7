"""Workers that a job wakes, and that go when they are idle."""
