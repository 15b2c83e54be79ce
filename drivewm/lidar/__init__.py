"""Voxels, sparse convolution, the backbone and AD-L-JEPA."""
