"""Registered architectures, and the parts that they are made of: encoder, reducer and scorer."""
