# The paper's ONCE settings: 30 epochs of 100,000 frames. It gives no variance weight, so this is Waymo's.
extends: waymo
jepa:
  voxels:
    axes: lidar
    lower: [-75.2, -75.2, -5]
    upper: [75.2, 75.2, 3]
    size: [0.1, 0.1, 0.2]
    max_voxels: 60000
    max_voxels_in_use: 60000
train:
  jepa: {steps: 23440, batch: 128}
  detector: {steps: 24800}
