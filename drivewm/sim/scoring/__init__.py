"""The CARLA Leaderboard's rules, route files and results, for any simulator."""
