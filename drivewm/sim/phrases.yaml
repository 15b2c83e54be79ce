# The words of the simulator's captions. Variety here is what lets a model understand wordings that it never saw.
conditions:
  clear:
    adjectives: [clear, cloudless, fine, dry and clear, fair, crisp and clear, beautiful clear, fine dry, lovely, pleasant dry]
    phrases: [clear sky, fine weather, a cloudless sky, dry and clear, not a cloud in sight, no clouds, good weather,
      under open skies, clear conditions, the sky is clear, fair weather and dry roads, perfect weather, nice weather,
      clear air and dry asphalt, excellent visibility, without any cloud, the weather is good, skies are clear, clear]
  cloudy:
    adjectives: [cloudy, overcast, grey, dull, gloomy, grey but dry, clouded, gray, dreary overcast, murky grey]
    phrases: [cloudy, overcast, a grey sky, heavy cloud, thick clouds overhead, the sky is covered in clouds, cloud cover,
      under a gray sky, dull weather, cloudy but dry, a blanket of cloud, mostly cloudy, clouds fill the sky, leaden skies,
      overcast conditions, the weather is cloudy, lots of clouds, it has clouded over, an overcast sky]
  wet:
    adjectives: [wet, damp, puddled, slick, wet and shiny, moist, soaked, slippery wet]
    phrases: [wet roads, puddles on the road, a damp street, just after a shower, the asphalt is wet, standing water,
      the road is still wet, slick tarmac, water on the road, wet pavement, shiny wet streets, puddles everywhere,
      the rain has stopped and the road is wet, a soaked road surface, wet ground, reflections in puddles, damp roads,
      the street has not dried yet, wet]
  rain:
    adjectives: [rainy, stormy, drizzly, showery, rainswept, very rainy, stormy and rainy, pouring]
    phrases: [rain, it is raining, rainy weather, a downpour, heavy rain, pouring rain, in the rain, a rainstorm,
      rain is falling, light rain, drizzle, a thunderstorm, raindrops on the lens, torrential rain, steady rainfall,
      it rains hard, rain showers, driving through a storm, raining, it is pouring]
  fog:
    adjectives: [foggy, misty, hazy, fogbound, very foggy, smoggy, thickly misted, foggy and grey]
    phrases: [fog, foggy, thick mist, poor visibility in fog, dense fog, in the mist, heavy fog, a fog bank, haze,
      fog hides the street, low visibility, misty conditions, the air is thick with fog, shrouded in mist, smog,
      it is foggy, we can barely see through the fog, mist, hazy air]
times:
  day:
    nouns: [day, noon, afternoon, midday, morning, daytime, lunchtime]
    phrases: [by day, at noon, in daylight, in the daytime, at midday, during the day, in the afternoon, in the morning,
      in broad daylight, around lunchtime, daytime, it is day, in full daylight, early afternoon, late morning, daylight]
  dusk:
    nouns: [dusk, sunset, evening, twilight, sundown, golden hour, early evening]
    phrases: [at dusk, at sunset, in the evening light, as the sun goes down, at twilight, at sundown, in the golden hour,
      with the sun low, the sun is setting, in the early evening, dusk, sunset, in the evening, at dawn, at sunrise,
      with an orange horizon]
  night:
    nouns: [night, midnight, nighttime, dark night, late night]
    phrases: [at night, after dark, in the dark, late at night, at midnight, during the night, in darkness, by night,
      under the street lights, night, nighttime, it is dark, pitch black, in the small hours, after nightfall,
      with headlights in the dark]
openings: ["", "", "", "", driving, a street, a town, a city street, a drive, the road, a scene, we drive]
happenings:
  stopped: [stopped, standing still, we are waiting]
  driving straight: [driving straight, going ahead, cruising along]
  turning left: [turning left, bearing left, we take a left]
  turning right: [turning right, bearing right, we take a right]
  speeding up: [speeding up, accelerating, picking up speed]
  slowing down: [slowing down, braking, losing speed]
  lead_brake: [the car ahead brakes hard, the lead vehicle stops suddenly, an emergency stop in front,
    the vehicle in front brakes, a car stops right ahead of us, the lead car slams on its brakes]
  cut_in: [a vehicle cuts in, someone pulls into our lane, a vehicle swerves in front of us, a car cuts in,
    another driver cuts us off, a vehicle changes lanes into ours]
  hidden_pedestrian: [a pedestrian steps out, someone walks out from behind a parked truck, a person crosses,
    a pedestrian crosses the road, a man walks into the street, a jaywalker appears, a person on foot in our lane]
  crossing_cyclist: [a cyclist crosses the road, a bicycle rides across, a cyclist cuts across our path,
    someone on a bike crosses, a cyclist appears ahead, a bike in front of us]
  obstacle: [an obstacle blocks the lane, something is in our way, the lane is blocked, a broken-down vehicle ahead,
    an obstruction on the road, a stalled vehicle blocks the way]
  red_light_runner: [a car runs the red light, cross traffic ignores the signal, someone jumps the lights]
  unprotected_left: [oncoming cars at a left turn, a left turn across traffic, oncoming traffic does not yield]
  merge: [merging into traffic, a stream of cars joins our lane, traffic to merge with]
  collision: [a collision, we crash, we hit something]
