# Prompts for `eval world`. No caption of the simulator has any of these phrases, though many share a word with one.
conditions:
  clear: [under a perfectly clear sky, with no cloud anywhere, in glorious weather, in calm and dry weather,
    beneath a spotless sky, the sky is completely cloudless, in fine conditions, under clear heavens]
  cloudy: [under low grey cloud, the sky is completely overcast, beneath a ceiling of clouds, in dreary grey weather,
    with clouds hanging overhead, under gloomy skies, it is very cloudy, with a cloud-covered sky]
  wet: [on glistening wet asphalt, with big puddles in the street, the roadway is damp, on a slippery wet surface,
    the tarmac shines with water, splashing through puddles, on a road that is wet, with pools of water on the ground]
  rain: [the rain is hammering down, in a cloudburst, caught in a heavy shower of rain, with rain on the windscreen,
    it keeps raining, in lashing rain, during a violent storm, while it pours]
  fog: [in a thick blanket of fog, with mist hanging in the street, it is extremely foggy, lost in the fog,
    in a pea-soup fog, the mist is dense, fog has rolled in, in a heavy haze]
times:
  day: [in the middle of the day, at high noon, in bright daylight, on a weekday afternoon, around midday,
    at two in the afternoon, while it is daytime, in the light of day]
  dusk: [just before sunset, as dusk falls, in the glow of the setting sun, during twilight, towards evening,
    while the sun sets, around sundown, in the last evening light]
  night: [in the dead of night, long after midnight, when it is dark outside, in the middle of the night,
    in total darkness, deep in the night, at nighttime, well after dark]
hazards:
  hidden_pedestrian: [a woman runs out into the road, a pedestrian walks in front of the car]
  crossing_cyclist: [a person on a bicycle rides over the street, a cyclist shoots out in front of us]
  obstacle: [something has been left standing in the lane, our lane is obstructed]
  lead_brake: [the driver ahead hits the brakes, the car in front comes to a sudden halt]
  cut_in: [a car squeezes into our lane, we get cut off by another vehicle]
