"""Our agents under the CARLA Leaderboard, and its agents under ours."""
