"""Running a pipeline over a corpus: inputs, shards, workers, checkpoints and outputs."""
