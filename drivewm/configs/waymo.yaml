# The paper's Waymo settings: 30 epochs of a fifth of the training frames. Points have no elongation here.
extends: kitti
jepa:
  voxels:
    axes: ego
    label_view_only: false
    lower: [-75.2, -75.2, -2]
    upper: [75.2, 75.2, 4]
    size: [0.1, 0.1, 0.15]
    max_voxels: 150000
    max_voxels_in_use: 150000
  augment: {mirror_x: true}
  variance_weight: 10
train:
  jepa: {steps: 59280}
  detector: {steps: 59280}
