"""The one owner of "is this safe?". Pure: a change and a snapshot go in, and holds come out."""
