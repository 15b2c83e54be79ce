# The data and the schedules of tools/families.py. The models are the tiny preset's.
extends: tiny
rig: {rate_hz: 2}
# An agent that learns from reward has to see what goes wrong.
collect: {episodes: 700, longest_s: 40, hazard_spacing: 60, mistake_share: 0.8}
