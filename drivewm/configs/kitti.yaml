# AD-L-JEPA on KITTI, as in the paper: 30 epochs of the object set's 3,712 training frames. For jepa and detector.
jepa:
  voxels:
    axes: lidar
    label_view_only: true
    lower: [0, -40, -3]
    upper: [70.4, 40, 1]
    size: [0.05, 0.05, 0.1]
    max_voxels: 16000
    max_voxels_in_use: 40000
  channels: [16, 32, 64, 64, 128]
  ema_momentum: 0.996
  variance_weight: 1
detector: {classes: [car, pedestrian, cyclist], width: 128, layers: 5, upsample: 1}
train:
  jepa: {steps: 6960, batch: 16, learning_rate: 3.0e-4}
  detector: {steps: 18560, batch: 16, learning_rate: 3.0e-3, held_out: 10000}
