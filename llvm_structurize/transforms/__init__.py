"""Small CFG transforms. Each keeps the function valid, and returns whether it changed it."""
