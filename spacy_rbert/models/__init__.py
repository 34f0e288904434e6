"""Word pieces and tensors: from candidate pairs to class scores."""
