<?xml version='1.0' encoding='utf-8'?>
<routes>
  <route id="0" town="gen-1">
    <drivewm name="fixture" seed="251122470" vehicles="3.0" pedestrians="8.0" parked="20.0" />
    <weathers>
      <weather route_percentage="0.0" cloudiness="5.0" precipitation="0.0" precipitation_deposits="50.0" sun_azimuth_angle="-0.0" sun_altitude_angle="14.999999999999998" fog_density="2.0" fog_distance="0.75" />
      <weather route_percentage="100.0" cloudiness="100.0" precipitation="100.0" precipitation_deposits="90.0" sun_azimuth_angle="-0.0" sun_altitude_angle="-90.0" fog_density="100.0" fog_distance="0.75" />
    </weathers>
    <waypoints>
      <position x="-88.966" y="-209.508" z="0.0" yaw="50.13380707394703" />
      <position x="-39.415" y="-123.575" z="0.0" yaw="141.3486880587741" />
    </waypoints>
    <scenarios>
      <drivewm kind="replay" at="5.0" pace="5.0" actors="[{&quot;label&quot;: &quot;cyclist&quot;, &quot;size&quot;: [1.8, 0.6, 1.7], &quot;path&quot;: [[0.0, 20.0, -6.0, 1.5], [1.0, 20.0, -3.0, 1.5], [2.0, 20.0, 0.0, 1.5]]}]" />
      <scenario name="ParkingCutIn_2" type="ParkingCutIn">
        <trigger_point x="-60.12765810668228" y="-174.9632772986993" z="0.0" yaw="50.14438694531468" />
        <drivewm kind="cut_in" at="45.0" vehicle="truck" gap="8.0" speed="3.0" />
      </scenario>
      <scenario name="SignalizedJunctionRightTurn_3" type="SignalizedJunctionRightTurn">
        <trigger_point x="-50.51483134308575" y="-163.44834952588707" z="0.0" yaw="50.14438694531431" />
        <drivewm kind="merge" at="60.0" vehicles="2" speed="8.0" lead="0.0" headway="2.0" />
      </scenario>
    </scenarios>
  </route>
</routes>
