"""Following a branch. The only importer of GitPython."""
