"""What labels text in place of people: a trained pipeline, an entailment model, or a table."""
