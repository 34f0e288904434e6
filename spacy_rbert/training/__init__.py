"""What a model learns from, and how: labels, objectives, batches, schedules and scores."""
