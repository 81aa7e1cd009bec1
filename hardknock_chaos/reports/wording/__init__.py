"""Results put into sentences, with no layout."""
