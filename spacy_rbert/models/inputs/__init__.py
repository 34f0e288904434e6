"""From Docs to the word pieces, marks and ranges that a network reads."""
