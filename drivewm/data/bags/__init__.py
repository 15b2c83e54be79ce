"""ROS 1 and ROS 2 bags, MCAP files among them, read through rosbags."""
