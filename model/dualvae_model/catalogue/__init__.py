"""The items as they are now, and the filters on them."""
