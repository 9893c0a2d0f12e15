"""What models share whose predictors are points in space: vertices, pixels, voxels."""
