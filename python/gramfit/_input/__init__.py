"""Reads what users pass: arrays, frames, keys and Dask collections."""
