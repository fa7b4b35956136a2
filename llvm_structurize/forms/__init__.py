"""One module per form, which lowers the region tree to blocks and their annotations."""
