"""Runs, sweeps and verifications: each is a folder and a list of models to train."""
