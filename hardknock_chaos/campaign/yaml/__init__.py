"""From a file to a tree of nodes that keep their lines and their text as typed."""
