"""Once per shot: the camera, the motion, the light, each cell's sources, keyframes and grain."""
