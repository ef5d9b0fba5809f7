"""Files on disk for a command to read."""


def write_files(folder, files):
    """`files` maps each path below `folder` to its text or its bytes."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
