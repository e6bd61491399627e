"""Training and scoring. Private to the core: plugins use the names in `yoto_core`."""
