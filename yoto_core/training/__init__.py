"""One model from its first step to its ranking."""
