"""The reference interpreter, which runs every lane of a tile at once under a mask."""
