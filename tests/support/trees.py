"""Directory trees as values that can be compared."""

import os
from pathlib import Path


def contents(root):
    """Every path under `root`, with a file's bytes, or None for a directory."""
    root = Path(root)
    return {str(path.relative_to(root)): None if path.is_dir() else path.read_bytes()
            for path in root.rglob("*")}


def metadata(root):
    """Every path under `root`, with its mode, owner and time in whole seconds."""
    found = {name: os.stat(Path(root) / name) for name in contents(root)}
    return {name: (oct(s.st_mode), s.st_uid, s.st_gid, int(s.st_mtime))
            for name, s in found.items()}
