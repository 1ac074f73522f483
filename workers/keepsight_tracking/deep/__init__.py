"""The parts that run on PyTorch. Only `runtime` can be imported without the `deep` extra."""
