"""Pictures and tables of corpora and of what a pipeline does with them."""
