"""The weighted tree. Pure: no clock, randomness, model, setting or network."""
