"""Evolution of one network small enough to read: its links, its units and their weights."""
