"""Robot recordings as their recorders write them: HDF5, Zarr, RLDS and NumPy."""
