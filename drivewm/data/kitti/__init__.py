"""KITTI raw, odometry, object and tracking."""
