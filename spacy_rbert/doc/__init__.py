"""What a Doc holds: sentences, entities, candidate pairs and relations."""
